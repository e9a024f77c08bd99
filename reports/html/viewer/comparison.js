// Draws two runs, or a recording and its replay, side by side.

const TONES = {
  same: "plain",
  tolerated: "plain",
  match: "good",
  added: "good",
  changed: "warn",
  moved: "warn",
  unknown: "warn",
};

const sideNames = () => (COMPARISON.replay ? ["Recorded", "Replay"] : RUNS.map((run) => run.title));
const toneOf = (kind) => (Object.hasOwn(TONES, kind) ? TONES[kind] : "bad");
const isTolerated = (row) => row.kind === "tolerated";
const isChange = (row) => row.kind !== "same" && !isTolerated(row);

/** Returns what an experiment did or found at a row's step. */
const rowMarks = (row) => RUNS[1]?.steps[row.b - 1]?.marks ?? [];

const isWorthAStop = (row) => isChange(row) || rowMarks(row).length > 0;

/** A step that was sent twice must not look fine for being the same as the recorded one. */
const rowPills = (row) => [
  markPills(rowMarks(row)),
  (isChange(row) || !rowMarks(row).length) && kindPill(row),
];

function kindPill({ kind, follows }) {
  return pill(kind.replaceAll("_", " "), follows ? "plain" : toneOf(kind));
}

function comparisonFigures() {
  const { replay } = COMPARISON;
  if (replay) {
    const toTolerated = { change: COMPARISON.rows.findIndex(isTolerated) + 1 };
    return [
      figure("Recorded", replay.recorded?.toString()),
      figure("Served", replay.served?.toString()),
      replay.tolerated && figure("Tolerated", link("a", toTolerated, String(replay.tolerated))),
    ];
  }
  const both = (label, read) => {
    const [a, b] = RUNS.map(read).map((text) => (text === "?" || !text ? "unknown" : text));
    return figure(label, a === b ? a : [el("span.before", `${a} → `), b]);
  };
  return [
    both("Steps", (run) => String(run.steps.length)),
    both("Duration", (run) => run.root.time),
    both("Tokens", (run) => run.root.totals.tokens),
    both("Cost", (run) => run.root.totals.cost),
  ];
}

/** No service gave a stale or stubbed answer to that request, so a match of it proves nothing. */
function markedCount(run, mark) {
  const marked = run.nodes.filter((node) => node.step && stepOf(run, node)?.[mark]);
  if (!marked.length) return null;
  const label = `${marked.length} ${mark}${RUNS.length > 1 ? ` in ${run.title}` : ""}`;
  return link("a.pill.warn", placeOf(run, marked[0]), label);
}

function exitPill(code, rows) {
  const at = rows.findIndex((row) => row.kind === "crash");
  const text = `the agent exited with ${code}`;
  return at < 0 ? pill(text, "bad") : link("a.pill.bad", { change: at + 1 }, text);
}

function comparisonSummary() {
  const { verdict, rows, replay, notes } = COMPARISON;
  const following = rows.filter((row) => row.follows).length;
  let count = plural(rows.filter(isChange).length - following, replay ? "finding" : "change");
  if (following) count += `, and ${following} more as a result`;
  const title = el(
    "h1",
    el("span", replay ? `Replay of ${RUNS[0].title}` : sideNames().join(" → ")),
    pill(verdict, verdict === "same" ? "good" : toneOf(verdict)),
    replay?.broken && pill("contract not met", "bad"),
    replay?.exit && exitPill(replay.exit, rows),
    RUNS.map((run) => markedCount(run, "stale")),
    RUNS.map((run) => markedCount(run, "stubbed")),
  );
  return [
    el("div.title", title, el("p", [count, ...notes].join(" · "))),
    el("dl.figures", comparisonFigures()),
  ];
}

/** Returns the icon, name, agent and step numbers that a row is shown with. */
function describeRow(row) {
  if (isTolerated(row)) return { kind: "tolerated", name: row.name };
  const [run, number] = row.a ? [RUNS[0], row.a] : [RUNS[1], row.b];
  if (!number) return { kind: "run", name: row.name };
  const hasMoved = row.a && row.b && row.a !== row.b;
  const numbers = hasMoved ? `${row.a} → ${row.b}` : String(number);
  return { ...run.stepNodes[number], agent: run.steps[number - 1].agent, numbers };
}

function comparisonRow(row, place) {
  const { kind, name, agent, numbers } = describeRow(row);
  const label = el(
    "span.name",
    badge(kind),
    numbers && el("span.number", numbers),
    el("span.label", shortName(kind, name)),
    el("span.aside", agent),
  );
  let verdict = row.kind && el("span.pills", rowPills(row));
  if (isTolerated(row)) verdict = pill(String(row.differences.length));
  const isQuiet = !row.kind || (row.kind === "same" && !isWorthAStop(row)) || row.follows;
  return listRow(isQuiet ? "a.row.quiet" : "a.row", place, name, label, verdict);
}

function comparisonList() {
  const section = (title, rows) => rows.length && [el("div.head", el("span", title)), rows];
  const rowsWhere = (test) =>
    COMPARISON.rows.flatMap((row, n) => (test(row) ? comparisonRow(row, { change: n + 1 }) : []));
  const main = rowsWhere((row) => !isTolerated(row));
  const stepRow = ({ number }) => comparisonRow({ a: number }, { step: number });
  return el(
    "div.changes",
    section(COMPARISON.replay ? "Findings" : "Steps", main),
    section("Tolerated differences, by reason", rowsWhere(isTolerated)),
    !main.length && section("Recorded steps", RUNS[0].steps.map(stepRow)),
  );
}

function noFindings() {
  let text = "There are no findings.";
  if (COMPARISON.verdict === "unknown") text = "Nothing was found, but the verdict is unknown.";
  const notes = [text, ...COMPARISON.notes].map((each) => note(each));
  return el("div.stack.body", notes);
}

function toleratedDetail({ name, differences }) {
  const head = el(
    "div.top",
    el("div.path", `${plural(differences.length, "difference")} tolerated, for this reason`),
    el("h1", badge("tolerated"), el("span", name)),
    reasonNote(name),
  );
  const draw = (each) => toleratedCard(each, each.step && stepLink(RUNS[0], each.step));
  return [head, el("div.stack.body", firstFew(differences, SHOWN_OF_CARDS, draw))];
}

function rowHeading(row, isFirst) {
  const { kind, name, agent, numbers } = describeRow(row);
  return el(
    "div.top",
    el("div.path", agent && [agent, el("span", "/")], numbers && `Step ${numbers}`),
    el(
      "h1",
      badge(kind),
      el("span", name),
      rowPills(row),
      isFirst && pill(COMPARISON.replay ? "first finding" : "first divergence", "bad"),
      row.follows && pill("follows from an earlier finding"),
      row.count > 1 && pill(`sent ${row.count} times`),
    ),
  );
}

/** Draws a row's step as each run has it. */
function rowSteps(row) {
  const columns = RUNS.map((run, n) => {
    const [number, name] = [row[run.key], sideNames()[n]];
    if (!number) return el("div.stack", el("h2.named", name), note("It has no such step."));
    const title = el("h2.named", name, el("span.aside", stepLink(run, number)));
    const draw = COMPARISON.replay ? conversation : inputAndOutput;
    return el("div.stack", title, draw(run, run.steps[number - 1]));
  });
  return el(COMPARISON.replay ? "div.context" : "div.context.pair", columns);
}

function rowFindings(row) {
  return [
    row.message && el("p.message", row.message),
    row.summaries?.map((summary) => el("p.message", withCode(summary))),
    row.files && warning(row.files),
    row.stderr && card("failed", "The end of its stderr", el("div.tail", el("pre", row.stderr))),
    row.differences?.map((difference) => differenceCard(difference, row.sides ?? sideNames())),
    row.hint && el("p.note.hint", row.hint),
  ];
}

function comparisonDetail(index) {
  const row = COMPARISON.rows[index];
  if (!row) return noFindings();
  if (isTolerated(row)) return toleratedDetail(row);
  const carried = row.carried && plural(row.carried, "difference");
  const body = [
    rowMarks(row).map(({ meaning }) => warning(meaning())),
    rowFindings(row),
    carried && note(`Its request also carries ${carried} from earlier steps.`),
    (row.a || row.b) && rowSteps(row),
  ];
  return [rowHeading(row, index === COMPARISON.first), el("div.stack.body", body)];
}
