// Draws an old value beside a new one. sides.py has already cut both into pieces.
// Old is red, struck through and marked −; new is green, underlined and marked +.

const CONTEXT = 240;
const REASONS = {
  place: "wiretape knows this value on both machines, such as a folder, a user or a host name.",
  clock: "It was the time when recorded, and it is the time now, spelled the same way.",
  minted: "The run made this value up, and it is in none of the project's files.",
  tool_noise: "A known program printed it in a tool's result, such as a duration or a process ID.",
  machine: "A command was given the same files, and printed what differs between machines.",
  client: "It is a known client's own bookkeeping.",
  spelling: "The provider's spec says that both forms mean the same.",
  own_server: "A server that the run started handed this value out.",
  wait: "wiretape cut short the wait that a reply asked for.",
  results: "Only the verdicts of tool results were compared, and this one is the same.",
  rule: "A rule in the project's settings, or on the command line, allows it.",
};

const reasonNote = (reason) => Object.hasOwn(REASONS, reason) && note(REASONS[reason]);

/** Puts the changed pieces in `tag`, and folds the middle of long ones that did not change. */
function markedText(pieces, tag) {
  return pieces.map((text, n) => {
    if (n % 2) return text && el(tag, text);
    if (text.length < 3 * CONTEXT || holdsQuery(text)) return text;
    const label = `${plural(text.length - 2 * CONTEXT, "character")} unchanged`;
    const more = button("button.more", () => fill(span, text), label);
    const span = el("span", text.slice(0, CONTEXT), more, text.slice(-CONTEXT));
    return span;
  });
}

function valuePair(difference, names) {
  const column = (tag, pieces, name) => {
    const absent = el("div.prose.unknown", "absent");
    const selector = difference.isProse ? "div.prose" : "pre";
    return el(
      `div.${tag}`,
      el("h4", name),
      pieces ? el(selector, markedText(pieces, tag)) : absent,
    );
  };
  const [old, now] = [
    column("del", difference.old, names[0]),
    column("ins", difference.new, names[1]),
  ];
  return el("div.pair", old, now);
}

function differenceCard(difference, names) {
  const { path, part, summary, call } = difference;
  const aside = summary && el("span.aside", withCode(summary));
  const title = [part && capital(part), el("code", path), call && pill(call), aside];
  return card("difference", title, valuePair(difference, names));
}

function toleratedCard(difference, aside) {
  const title = [difference.kind, el("code", difference.path), el("span.aside", aside)];
  return card("difference.tolerated", title, valuePair(difference, sideNames()));
}

/** Draws, in a step, what the comparison found there and what it let pass. */
function differencesAt(step) {
  const found = step.rows.map((index) => {
    const row = COMPARISON.rows[index];
    const where = link(
      "a",
      { change: index + 1 },
      COMPARISON.replay ? "this finding" : "both runs",
    );
    return [note(kindPill(row), " Open ", where, "."), rowFindings(row)];
  });
  const tolerated = step.tolerated.map(([reason, difference]) => {
    const element = toleratedCard(difference, `tolerated: ${reason}`);
    element.append(reasonNote(reason) || "");
    return element;
  });
  const count = found.length + tolerated.length;
  return count && el("div.stack.in-place", heading("Differences"), found, tolerated);
}
