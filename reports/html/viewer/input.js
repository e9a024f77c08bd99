// What clicks, keys and the search box do. This file runs last, and starts the page.

const THEME_KEY = "wiretape-theme";

function goToNode(node, options) {
  if (node) go(placeOf(shown.run, node), options);
}

/** Selects the row above or below. It adds nothing to the history, or Back would be of no use. */
function move(by) {
  if (shown.view === OVERVIEW) {
    const rows = runRows();
    let at = rows.indexOf(document.activeElement);
    if (at < 0) at = rows.findIndex((row) => row.hasAttribute("aria-selected"));
    const row = rows[at < 0 ? 0 : at + by];
    showPane("list");
    if (row) selectRow(row);
    row?.focus({ preventScroll: true });
    return;
  }
  if (shown.view === COMPARISON) {
    const next = shown.change + by;
    if (next in COMPARISON.rows) go({ change: next + 1 }, { replace: true });
    return;
  }
  const open = shown.run.nodes.filter((node) => !node.row.hidden || node === shown.node);
  goToNode(open[open.indexOf(shown.node) + by], { replace: true });
}

/** Goes to the next or previous of the comparison's rows that pass `test`. It wraps around. */
function jumpToRow(by, test) {
  const stops = COMPARISON.rows.flatMap((row, n) => (test(row) ? [n] : []));
  if (!stops.length) return;
  const next = stops.find((n) => n > shown.change) ?? stops[0];
  const previous = stops.findLast((n) => n < shown.change) ?? stops.at(-1);
  go({ change: (by > 0 ? next : previous) + 1 });
}

/** Returns the hops of both runs, in the order that the keys n and p go through them. */
const allHops = () => RUNS.flatMap((run) => shown.trails.get(run));

function jumpToHop(by) {
  const hops = allHops();
  if (shown.hop) {
    go(hops.at((hops.indexOf(shown.hop) + by) % hops.length).place);
    return;
  }
  const step = shown.node?.step ?? 0;
  const next = shown.found.find((hop) => hop.step > step) ?? hops[0];
  const previous = shown.found.findLast((hop) => hop.step < step) ?? hops.at(-1);
  go((by > 0 ? next : previous).place);
}

function findingStops() {
  const { view, run } = shown;
  if (view === COMPARISON) return COMPARISON.rows.filter(isWorthAStop);
  return run.nodes.filter((node) => isFinding(run, node));
}

/** Goes to the next or previous change, or marked row of a tree. It wraps around. */
function jumpToFinding(by) {
  if (shown.view === COMPARISON) {
    jumpToRow(by, isWorthAStop);
    return;
  }
  const stops = findingStops();
  const next = stops.find((node) => node.index > shown.node.index) ?? stops[0];
  const previous = stops.findLast((node) => node.index < shown.node.index) ?? stops.at(-1);
  goToNode(by > 0 ? next : previous);
}

function jump(by) {
  if (shown.view === OVERVIEW) move(by);
  else if (allHops().length) jumpToHop(by);
  else if (COMPARISON && shown.query) jumpToRow(by, rowHoldsQuery);
  else jumpToFinding(by);
}

function toggleSubagents() {
  const { run, view } = shown;
  if (view !== run || !byId("subagents")) return;
  foldSubagents(run, hasOpenSubagent(run));
  let { node } = shown;
  while (node.row.hidden) node = node.parent;
  if (node !== shown.node) goToNode(node, { replace: true });
}

/** If nothing matches, the box keeps the focus, so that the reader can go on typing. */
function goToFirstMatch() {
  if (shown.view === OVERVIEW) {
    const [first, second] = runRows();
    if (!first) return;
    showPane("list");
    selectRow(first);
    first.focus({ preventScroll: true });
    if (!second) first.click();
    return;
  }
  const [run] = runsWithHops();
  if (!run && !COMPARISON?.rows.some(rowHoldsQuery)) return;
  byId("search").blur();
  if (run) go(shown.trails.get(run)[0].place);
  else jump(1);
}

function foldSelected(closed) {
  const { run, node, view } = shown;
  if (view !== run) return;
  const hasNothingToClose = node.closed || !node.children.length;
  if (closed && hasNothingToClose) goToNode(node.parent, { replace: true });
  else fold(run, node, closed);
}

/** A whole search is one entry in the history, however many letters are typed. */
function searchFor(query) {
  if (query === shown.query) return;
  const replace = Boolean(query && shown.query);
  go({ ...shown.place, q: query, hop: null }, { replace });
  if (query || shown.view !== OVERVIEW) showList();
}

function clearSearch() {
  byId("search").value = "";
  byId("search").blur();
  searchFor("");
}

function showList() {
  showPane("list");
  const row = byId("list").querySelector("[aria-selected]");
  if (row) scrollToRow(byId("list"), row);
}

/** On a narrow screen, goes between the list and what it stands beside. */
function switchPane() {
  if (shown.view !== OVERVIEW || document.body.dataset.pane === "detail") showList();
  else go({ ...OVERVIEW_PLACE, q: null });
}

/** Calls `action` with the browser's storage, which a sandboxed page is not allowed to use. */
function withStorage(action) {
  try {
    return action(localStorage);
  } catch {
    return null;
  }
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? system) === "dark" ? "light" : "dark";
  withStorage((storage) => storage.setItem(THEME_KEY, dataset.theme));
}

function restoreTheme() {
  const theme = withStorage((storage) => storage.getItem(THEME_KEY));
  if (theme) document.documentElement.dataset.theme = theme;
}

const KEYBOARD = {
  ArrowDown: () => move(1),
  ArrowUp: () => move(-1),
  j: () => move(1),
  k: () => move(-1),
  ArrowLeft: () => foldSelected(true),
  ArrowRight: () => foldSelected(false),
  n: () => jump(1),
  p: () => jump(-1),
  f: toggleSubagents,
  o: () => OVERVIEW && go({ ...OVERVIEW_PLACE, q: null }),
  "[": () => byId("previous-run")?.click(),
  "]": () => byId("next-run")?.click(),
  t: switchTheme,
  "/": () => byId("search").select(),
  Escape: clearSearch,
};
Object.keys(TABS).forEach((tab, n) => {
  KEYBOARD[n + 1] = () => shown.node && go({ ...placeOf(shown.run, shown.node), tab });
});
const WHILE_TYPING = { Escape: clearSearch, Enter: goToFirstMatch };

const hasModifier = (event) => event.ctrlKey || event.metaKey || event.altKey;

function onKey(event) {
  const action = (event.target === byId("search") ? WHILE_TYPING : KEYBOARD)[event.key];
  const scrollsDetail = event.key.startsWith("Arrow") && byId("detail").contains(event.target);
  if (!shown.view || !action || scrollsDetail || hasModifier(event) || event.isComposing) return;
  event.preventDefault();
  action();
  // The row takes the focus that nothing has yet, so that Tab goes on from there to the step.
  if (event.target === document.body && document.activeElement === document.body) {
    byId("list").querySelector("[aria-selected]")?.focus({ preventScroll: true });
  }
}

function onClick(event) {
  const place = linkPlaces.get(event.target.closest("a"));
  if (!place || event.defaultPrevented || hasModifier(event) || event.shiftKey) return;
  event.preventDefault();
  go(place);
  // A figure hands the focus to its runs, or the keyboard would have a long way there.
  if (place.list && shown.view === OVERVIEW) focusWhatIsShown();
}

document.addEventListener("keydown", onKey);
document.addEventListener("click", onClick);
byId("search").addEventListener("input", (event) => searchFor(event.target.value.trim()));
byId("theme").addEventListener("click", switchTheme);
byId("to-list").addEventListener("click", switchPane);
byId("previous").addEventListener("click", () => move(-1));
byId("next").addEventListener("click", () => move(1));
byId("next-finding").addEventListener("click", () => jumpToFinding(1));
addEventListener("hashchange", () => show(parseAddress(location.hash)));
restoreTheme();
show(parseAddress(location.hash));
