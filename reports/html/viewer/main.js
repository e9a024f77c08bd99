// Shows the place that the address names.

const shown = {
  /** The address as an object: see address.js. */
  place: {},
  /** Which of the page's runs is open. */
  entry: null,
  /** One of the entry's runs, its comparison, or the overview. */
  view: null,
  run: null,
  node: null,
  change: null,
  tab: FIRST_TAB,
  query: "",
  pattern: null,
  /** The hops of the query in each run, and those in the run that is shown. */
  trails: new Map(),
  found: [],
  hop: null,
  /** The range or element of the match that is in view. */
  match: null,
};
const lists = new Map();
const drawnOverview = { element: null, scrolled: 0, query: "" };

function go(place, { replace = false } = {}) {
  const next = addressFromHere(place);
  const isNew = next !== address(shown.place);
  if (isNew && !replace) history.pushState(null, "", next);
  else history.replaceState(null, "", next);
  show(parseAddress(next));
}

function viewLinks(view) {
  const viewLink = (target, place, label) =>
    set(link("a", place, label), { "aria-current": target === view, title: visible(label) });
  const first = { change: COMPARISON.opensAt ?? (COMPARISON.first ?? 0) + 1 };
  return [
    viewLink(COMPARISON, first, COMPARISON.replay ? "Replay" : "Comparison"),
    RUNS.map((run) => viewLink(run, placeOf(run, run.root), run.title)),
  ];
}

function openView(view) {
  const isRun = view !== COMPARISON;
  if (!lists.has(view)) lists.set(view, isRun ? treeView(view) : comparisonList());
  shown.view = view;
  shown.run = isRun ? view : RUNS[0];
  document.body.className = isRun ? "" : "comparing";
  fill(byId("list"), lists.get(view));
  fill(byId("summary"), isRun ? runSummary(view) : comparisonSummary());
  fill(byId("views"), COMPARISON && viewLinks(view));
  showTools();
}

/** Offers the ways into a long run, where it has a use for them. */
function showTools() {
  const { view, run } = shown;
  const hasFindings = findingStops().length > 0;
  const tool = (id, action, label) => set(button("button", action, label), { id });
  fill(
    byId("tools"),
    hasFindings && tool("finding-before", () => jumpToFinding(-1), "‹ Previous finding"),
    hasFindings && tool("finding-after", () => jumpToFinding(1), "Next finding ›"),
    view === run &&
      run.nodes.some(isSubagent) &&
      tool("subagents", toggleSubagents, foldingLabel(run)),
  );
  byId("next-finding").hidden = !hasFindings;
}

function search(query) {
  shown.query = query;
  shown.pattern = query ? RegExp(literal(query), "giu") : null;
  shown.trails = new Map(RUNS.map((run) => [run, query ? hopsOf(run, query) : []]));
  if (byId("search").value.trim() !== query) byId("search").value = query;
}

/** Returns the runs that have the searched value, the one that is shown first. */
function runsWithHops() {
  const runs = [shown.run, ...RUNS.filter((run) => run !== shown.run)];
  return runs.filter((run) => shown.trails.get(run).length);
}

function showTrail() {
  shown.found = shown.trails.get(shown.run);
  const hits = new Set(shown.found.map((hop) => hop.node));
  for (const node of shown.run.nodes) node.row?.classList.toggle("hit", hits.has(node));
  const runs = new Set([...runsWithHops(), ...RUNS]);
  const trail = (run) => trailView(run, shown.query, shown.trails.get(run));
  const content = shown.query && [[...runs].map(trail), reportMatchView(shown.query)];
  fill(byId("trail"), content).hidden = !shown.query;
}

const itemAt = (list, text) => (/^\d+$/.test(text) ? list[Number(text)] : undefined);

/** Returns a message if the address names something that the page does not have. */
function addressProblem(place, run, node) {
  if ("of" in place && !OVERVIEW) return `This page has no run “${place.of}”.`;
  if (place.run && place.run !== run.key) return `This page has no run “${place.run}”.`;
  if ("step" in place && !node?.step) {
    const count = plural(run.steps.length, "step");
    return `There is no step ${place.step}: ${run.title} has ${count}.`;
  }
  if ("node" in place && !node) return `There is no row ${place.node} in ${run.title}.`;
  // A replay with no findings has no rows, and still links to its first.
  const isFirst = COMPARISON && place.change === "1";
  if ("change" in place && !isFirst && !itemAt([null, ...(COMPARISON?.rows ?? [])], place.change)) {
    return `There is no change ${place.change} on this page.`;
  }
  if (place.tab && !Object.hasOwn(TABS, place.tab)) return `There is no tab “${place.tab}”.`;
  return null;
}

function show(place) {
  const entry = OVERVIEW ? itemAt([null, ...ENTRIES], place.of) : ENTRIES[0];
  // The overview shows at once, but the runs stand after this script and may not have come yet.
  if (document.readyState === "loading" && (entry || place.q || place.list)) {
    addEventListener("DOMContentLoaded", () => show(parseAddress(location.hash)), { once: true });
    return;
  }
  const [before, viewBefore, hadFocus] = [addressFromHere({}), shown.view, document.activeElement];
  const entryBefore = shown.entry;
  const query = (place.q ?? "").trim();
  const isNewSearch = entry !== shown.entry || query !== shown.query;
  const isNewList = place.list !== shown.place.list || isNewSearch;
  shown.place = place;
  shown.entry = entry;
  shown.tab = Object.hasOwn(TABS, place.tab) ? place.tab : FIRST_TAB;
  ({ runs: RUNS, comparison: COMPARISON } = entry
    ? contentOf(entry)
    : { runs: [], comparison: null });
  if (isNewSearch) search(query);
  const purpose = RUNS.length ? "Follow a value" : "Filter the runs";
  set(byId("search"), { placeholder: purpose, "aria-label": purpose });
  if (isNewList) fill(byId("crumbs"), OVERVIEW && entry && crumbs(entry, place));
  if (RUNS.length) showRun(place, isNewSearch);
  else showOverview(place, isNewList);
  if (entryBefore && !entry) selectEntry(entryBefore);
  if (viewBefore && (before !== addressFromHere({}) || viewBefore !== shown.view)) refreshLinks();
  if (!hadFocus.isConnected && document.activeElement === document.body) focusWhatIsShown();
}

/** Puts the reader back at the run that they have left, so that the keys go on from it. */
function selectEntry(entry) {
  const list = byId("list");
  const find = () => runRows().find((row) => linkPlaces.get(row).of === entry.of);
  if (!find()) for (const more of list.querySelectorAll("button.more")) more.click();
  const row = find();
  selectRow(row);
  if (row?.checkVisibility()) row.focus({ preventScroll: true });
}

function focusWhatIsShown() {
  const row = byId("list").querySelector("[tabindex='0']");
  const isListed = row?.checkVisibility() && (shown.view !== OVERVIEW || shown.place.list);
  (isListed ? row : byId("detail")).focus({ preventScroll: true });
}

function showProblem(problem) {
  fill(byId("problem"), problem).hidden = !problem;
}

/** Shows the overview beside a list of runs. A run with no steps to show stands in its place. */
function showOverview(place, isNewList) {
  const { entry, query } = shown;
  const isNew = shown.view !== OVERVIEW;
  Object.assign(shown, { view: OVERVIEW, run: null, node: null, hop: null, match: null });
  document.body.className = "overview comparing";
  if (isNew) {
    fill(byId("summary"), overviewSummary());
    for (const id of ["views", "tools", "trail"]) fill(byId(id));
    byId("trail").hidden = true;
  }
  if (isNew || isNewList) {
    fill(byId("list"), runList(listOf(place.list), query)).scrollTop = 0;
    selectRow(null);
  }
  if (query !== drawnOverview.query && OVERVIEW.blocks.some(isTableOfRuns)) {
    Object.assign(drawnOverview, { element: null, scrolled: 0, query });
  }
  // It is drawn once, so that it is as the reader left it when they come back.
  const content = entry ? noStepsDetail(entry) : (drawnOverview.element ??= overviewDetail());
  const isBack = !content.isConnected;
  if (isBack) fill(byId("detail"), content);
  showPane(!entry && (place.list || query) ? "list" : "detail");
  if (isBack) byId("detail").scrollTop = drawnOverview.scrolled;
  for (const each of document.querySelectorAll("a.count")) {
    set(each, { "aria-current": Boolean(place.list) && linkPlaces.get(each).list === +place.list });
  }
  const missing =
    ("of" in place && !entry && `run “${place.of}”`) ||
    ("list" in place && !itemAt([null, ...DATA.lists], place.list) && `list “${place.list}”`);
  showProblem(missing && `This page has no ${missing}.`);
}

function showRun(place, isNewSearch) {
  if (drawnOverview.element?.isConnected) drawnOverview.scrolled = byId("detail").scrollTop;
  const run = RUNS.find((each) => each.key === place.run) ?? RUNS[0];
  const isMarked = (node) => nodeMarks(run, node).some((mark) => mark.label === place.mark);
  const marked = place.mark && run.nodes.find(isMarked);
  const step = place.step ?? ("node" in place || marked ? null : contentOf(shown.entry).opensAt);
  const node = itemAt(run.stepNodes, step) ?? itemAt(run.nodes, place.node) ?? marked;
  const view = COMPARISON && !node && run === RUNS[0] ? COMPARISON : run;
  const isNewView = view !== shown.view;
  if (isNewView) openView(view);
  if (isNewView || isNewSearch) showTrail();
  showProblem(addressProblem(place, run, node));
  const hasCause = view === COMPARISON && (place.change || COMPARISON.first !== null);
  showPane(node || hasCause ? "detail" : "list");
  if (view === COMPARISON) showChange(place);
  else showNode(run, node || run.root, place);
}

/** On a narrow screen only one of the list and the detail shows at a time. */
function showPane(name) {
  document.body.dataset.pane = name;
  let label = "‹ Back to the list";
  if (shown.view === OVERVIEW) label = name === "list" ? "‹ Overview" : "List the runs";
  fill(byId("to-list"), label);
}

function showChange(place) {
  const asked = Number(place.change ?? COMPARISON.opensAt) - 1;
  shown.change = asked in COMPARISON.rows ? asked : (COMPARISON.first ?? 0);
  shown.node = null;
  selectHop(null);
  const rows = [...byId("list").querySelectorAll(".row")];
  selectRow(rows.find((row) => linkPlaces.get(row).change === shown.change + 1));
  showDetail(comparisonDetail(shown.change));
}

function showNode(run, node, place) {
  shown.node = node;
  const hops = shown.found.filter((hop) => hop.node === node);
  selectHop(hops[Number(place.hop) - 1] ?? hops[0]);
  unfoldAbove(run, node);
  selectRow(node.row);
  showDetail(nodeDetail(run, node, shown.tab));
}

function selectHop(hop) {
  shown.hop?.link?.removeAttribute("aria-current");
  shown.hop = hop;
  if (!hop?.link) return;
  set(hop.link, { "aria-current": true });
  scrollToRow(byId("trail"), hop.link);
}

function selectRow(row) {
  const list = byId("list");
  for (const old of list.querySelectorAll("[tabindex='0']")) {
    set(old, { tabindex: -1 }).removeAttribute("aria-selected");
  }
  if (!row) {
    list.querySelector(".row")?.setAttribute("tabindex", 0);
    return;
  }
  set(row, { "aria-selected": true, tabindex: 0 });
  scrollToRow(list, row);
  if (list.contains(document.activeElement)) row.focus({ preventScroll: true });
}

function showDetail(content) {
  const detail = byId("detail");
  // Someone who follows a link by keyboard must not be sent back to the top of the page.
  const hadFocus = detail.querySelector(":focus-visible");
  fill(detail, content);
  if (hadFocus) detail.focus({ preventScroll: true });
  shown.match = markMatches(shown.hop);
  scrollToWhatMatters();
  // A picture has no height until it has loaded, so it may push what was in view away.
  for (const image of detail.querySelectorAll("img")) {
    image.addEventListener("load", () => image.isConnected && scrollToWhatMatters());
  }
}
