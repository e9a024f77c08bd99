// What is wrong or unusual about a step or a tool call. The tree, the summary and the detail all
// read this one table.

const MARKS = [
  {
    label: "different",
    tone: "bad",
    applies: (step) => Boolean(step?.rows.length),
  },
  {
    label: "tolerated",
    tone: "plain",
    applies: (step) => Boolean(step?.tolerated.length),
  },
  {
    label: "failed",
    tone: "bad",
    applies: (step, tool) => Boolean(step?.error || tool?.failed),
  },
  {
    label: "token limit",
    tone: "warn",
    applies: (step) => step?.finish === "length",
    meaning: () => "This reply is cut short: the model reached its token limit.",
  },
  {
    label: "filtered",
    tone: "warn",
    applies: (step) => step?.finish === "filter",
    meaning: () => "The provider's filter stopped this reply, or the model refused.",
  },
  {
    label: "unfinished",
    tone: "warn",
    applies: (step) => step?.finish === "unfinished",
    meaning: () => "This reply breaks off, and the provider gave no reason.",
  },
  {
    label: "stale",
    tone: "warn",
    applies: (step) => Boolean(step?.stale),
    meaning: () =>
      "This answer was given to an earlier request. The request was changed offline, with " +
      "wiretape accept, and has not been sent since.",
  },
  {
    label: "stubbed",
    tone: "warn",
    applies: (step, tool) => Boolean(step?.stubbed || tool?.stubbed),
    meaning: () => "A stub in the settings gave this answer. The real tool was never asked.",
  },
  {
    label: "not understood",
    tone: "warn",
    applies: (step) => Boolean(step?.notUnderstood),
    meaning: (step) =>
      `Not understood: ${step.notUnderstood}. ` +
      "The tool calls, tokens and cost of the run may be more than is shown.",
  },
  {
    label: "tools in text",
    tone: "plain",
    applies: (step) => Boolean(step?.actsInText),
    meaning: () => "This reply calls tools from its text. It is unknown which tools ran.",
  },
  {
    label: "hosted",
    tone: "plain",
    applies: (step, tool) => Boolean(tool?.hosted),
  },
];

/** An experiment adds marks of its own to the steps that it is about. */
function marksOf(step, tool = null) {
  return [...MARKS.filter((mark) => mark.applies(step, tool)), ...(step?.marks ?? [])];
}

const nodeMarks = (run, node) => marksOf(stepOf(run, node), toolOf(run, node));
const markPills = (marks) => marks.map(({ label, tone }) => pill(label, tone));

const isFinding = (run, node) => nodeMarks(run, node).some((mark) => mark.tone !== "plain");

/** Says in a sentence what each mark of a step means. */
function markWarnings(step) {
  // A comparison has already said, above both runs, what an experiment did there.
  const isSaid = (mark) => shown.view === COMPARISON && step.marks.includes(mark);
  return marksOf(step).map((mark) => mark.meaning && !isSaid(mark) && warning(mark.meaning(step)));
}

/** Counts each mark of a run. Each count links to the first row that has the mark. */
function markCounts(run) {
  return [...MARKS, ...run.steps.flatMap((step) => step.marks)].map((mark) => {
    const has = (node) => nodeMarks(run, node).includes(mark);
    // A tool that failed because its own call did is one failure.
    const nodes = run.nodes.filter((node) => has(node) && (node.step || !node.children.some(has)));
    if (!nodes.length) return null;
    return link(`a.pill.${mark.tone}`, placeOf(run, nodes[0]), `${nodes.length} ${mark.label}`);
  });
}
