// Draws a run's summary, and its tree with the waterfall.

/** A run with more rows than this opens with its subagents folded. */
const LONG_RUN = 40;

function endingPill(run) {
  if (!run.complete) return pill("cut off", "warn");
  if (run.exitCode === null) return null;
  return pill(`exit ${run.exitCode}`, run.exitCode ? "bad" : "good");
}

function stepFigure(run, label, step, valueOf) {
  if (!step) return null;
  const value = el("small", valueOf(run.stepNodes[step]));
  return figure(label, link("a", placeOf(run, { step }), `Step ${step}`, value));
}

/** A tool that runs inside the agent is no step, yet it may be where the time went. */
function slowestToolFigure(run) {
  let slowest = run.stepNodes[run.slowest];
  for (const node of run.nodes) {
    const ranInside = node.kind === "tool" && !node.children.length;
    if (ranInside && node.duration > (slowest?.duration ?? 0)) slowest = node;
  }
  if (slowest?.kind !== "tool") return null;
  const time = el("small", `about ${slowest.time}`);
  return figure("Slowest tool", link("a", placeOf(run, slowest), slowest.name, time));
}

function runSummary(run) {
  const { totals, time } = run.root;
  const about = [
    plural(run.agents.length, "agent"),
    run.toolCalls,
    run.filesNode && link("a", placeOf(run, run.filesNode), run.filesNode.name.toLowerCase()),
    run.source && `imported from ${run.source}`,
    run.recorded,
  ].filter(Boolean);
  const title = el("h1", el("span", run.title), endingPill(run), markCounts(run));
  return [
    el(
      "div.title",
      title,
      el(
        "p",
        about.map((part, n) => [n > 0 && " · ", part]),
      ),
    ),
    el(
      "dl.figures",
      figure("Steps", String(run.steps.length)),
      figure("Duration", time),
      totals.tokens && figure("Tokens", totals.tokens),
      totals.cost && figure("Cost", totals.cost),
      stepFigure(run, "Slowest step", run.slowest, (node) => node.time),
      slowestToolFigure(run),
      stepFigure(run, "Most expensive", run.mostExpensive, (node) => node.totals.cost),
    ),
  ];
}

/** A list has little room, and the path tells calls apart where the host does not. */
const shortName = (kind, name) => (kind === "http" ? name.replace(/ [^/ ]+(?=\/.)/, " ") : name);

/** Returns the few words that follow a row's name. */
function preview(run, node) {
  if (node.error) return brief(node.error);
  if (node.kind === "files") return brief(run.files.map((file) => file.path).join(", "));
  if (node.tool !== null) return brief(toolOf(run, node).arguments);
  if (shortName(node.kind, node.name) !== node.name) return node.name.split(/[ /]/)[1];
  const step = stepOf(run, node);
  return (step?.turn?.said ?? step?.reply?.text)?.slice(0, 160);
}

function bar(run, node, marks) {
  const { start, duration } = run.root;
  if (node.duration === null || !duration) return null;
  const failed = marks.some((mark) => mark.tone === "bad");
  const element = el(`span.bar.${failed ? "failed" : node.kind}`);
  element.classList.toggle("estimate", node.kind === "tool" && !node.children.length);
  element.style.left = `${(100 * (node.start - start)) / duration}%`;
  element.style.width = `${(100 * node.duration) / duration}%`;
  return element;
}

function foldButton(run, node) {
  if (!node.children.length) return el("span.fold");
  const toggle = (event) => {
    event.preventDefault();
    fold(run, node, !node.closed);
  };
  return set(button("button.fold", toggle, icon("fold")), { "aria-label": "Fold", tabindex: -1 });
}

/** Makes a row of a list. Only the selected row is a stop for the Tab key: see `selectRow`. */
function listRow(selector, place, name, ...children) {
  return set(link(selector, place, children), { tabindex: -1, title: visible(name) });
}

const isSubagent = (node) => node.kind === "agent" && hasAgentAbove(node);
const hasAgentAbove = ({ parent }) =>
  Boolean(parent) && (parent.kind === "agent" || hasAgentAbove(parent));

/** A folded subagent must not hide that something went wrong in it. */
function findingsInside(run, node) {
  if (!isSubagent(node)) return null;
  const count = (each) =>
    each.children.reduce((sum, child) => sum + count(child), +isFinding(run, each));
  const found = count(node);
  return found && el("span.pill.warn.inside", plural(found, "finding"));
}

const hasOpenSubagent = (run) => run.nodes.some((node) => isSubagent(node) && !node.closed);

const foldingLabel = (run) => (hasOpenSubagent(run) ? "Fold subagents" : "Unfold subagents");

function foldSubagents(run, closed) {
  for (const node of run.nodes.filter(isSubagent)) node.closed = closed;
  fold(run, run.root, false);
}

function treeRow(run, node) {
  const marks = nodeMarks(run, node);
  const name = el(
    "span.name",
    el("span.indent"),
    foldButton(run, node),
    badge(node.kind),
    node.step && el("span.number", String(node.step)),
    el("span.label", shortName(node.kind, node.name)),
    markPills(marks),
    findingsInside(run, node),
    el(node.error ? "span.aside.error" : "span.aside", preview(run, node)),
  );
  name.style.setProperty("--depth", Math.min(node.depth, 12));
  const cell = (kind, text, highestStep) => {
    const isHighest = node.step && node.step === highestStep;
    return el(`span.cell.${kind}`, isHighest ? el("b.highest", text) : text);
  };
  const row = listRow(
    `a.row.${node.kind}`,
    placeOf(run, node),
    node.name,
    name,
    el("span.track", bar(run, node, marks)),
    cell("time", node.time, run.slowest),
    cell("tokens", node.totals.tokens),
    cell("cost", node.totals.cost, run.mostExpensive),
  );
  return set(row, { role: "treeitem", "aria-level": node.depth + 1 });
}

function treeView(run) {
  for (const node of run.nodes) node.row = treeRow(run, node);
  foldSubagents(run, run.nodes.length > LONG_RUN);
  const head = el(
    "div.head",
    el("span", "Trace"),
    el("span.axis", run.root.time && [el("span", "0"), el("span", run.root.time)]),
    el("span.cell.time", "Time"),
    el("span.cell.tokens", "Tokens"),
    el("span.cell.cost", "Cost"),
  );
  const rows = run.nodes.map((node) => node.row);
  const tree = set(el("div", rows), { role: "tree", "aria-label": "Trace" });
  return el(run.root.time ? "div.tree" : "div.tree.untimed", head, tree);
}

function fold(run, target, closed) {
  target.closed = closed && target.children.length > 0;
  for (const node of run.nodes) {
    node.row.hidden = Boolean(node.parent && (node.parent.closed || node.parent.row.hidden));
    if (node.children.length) set(node.row, { "aria-expanded": !node.closed });
  }
  if (byId("subagents")) fill(byId("subagents"), foldingLabel(run));
}

function unfoldAbove(run, node) {
  for (let above = node.parent; above; above = above.parent) {
    if (above.closed) fold(run, above, false);
  }
}
