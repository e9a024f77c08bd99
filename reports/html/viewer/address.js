// The address says all that is shown, so a copied link and the Back button both work.
// A "place" is the address as an object:
//
//   list          the runs behind a figure of the overview
//   of            which of the page's runs is open; without it, the overview is
//   run           "b" for the second run of a comparison
//   step, node    what is selected in a run's tree; `node` is for rows that are no step
//   change        what is selected in a comparison
//   mark          selects the first row with this mark
//   tab           the step's tab, unless it is the first
//   q, hop        the search, and which of the step's hops is in view, unless it is the first
//
// In a list, a place may also have `at`, the step of its change, and `sought`, a text to find.

const FIRST_TAB = "conversation";
const PARTS = ["list", "of", "run", "step", "node", "change", "mark", "tab", "q", "hop"];
const DEFAULTS = { run: "a", tab: FIRST_TAB, q: "", hop: "1" };

function address(place) {
  const parts = new URLSearchParams();
  for (const name of PARTS) {
    const value = place[name] ?? null;
    if (value !== null && String(value) !== DEFAULTS[name]) parts.set(name, value);
  }
  return `#${parts}`;
}

const parseAddress = (hash) => Object.fromEntries(new URLSearchParams(hash.slice(1)));

/** The list, the run, the tab and the search stay as they are, unless a place names them. */
function addressFromHere(place) {
  const { list, of } = shown.place;
  return address({ list, of, tab: shown.tab, q: shown.query, ...place });
}

function placeOf(run, node) {
  if (node.step) return { run: run.key, step: node.step };
  return { run: run.key, node: node.index };
}

const linkPlaces = new WeakMap();

function link(selector, place, ...children) {
  const element = set(el(selector, children), { href: addressFromHere(place) });
  linkPlaces.set(element, place);
  return element;
}

/** Makes the links that were drawn earlier lead, in a new tab, where a click on them would. */
function refreshLinks() {
  for (const element of document.links) {
    set(element, { href: addressFromHere(linkPlaces.get(element)) });
  }
}

function stepLink(run, step, text = `step ${step}`) {
  return link("a", placeOf(run, { step }), text);
}
