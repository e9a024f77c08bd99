// Draws the rows of the tree that are no step: the run, an agent, a tool call, a span, the files.

const SHOWN_OF_FIRST_INPUT = 360;

function overview(run, node) {
  if (node.kind === "span") return node.data && card("system", "Data", valueBlock(node.data));
  if (node.kind === "tool") return toolOverview(run, toolOf(run, node));
  if (node.kind === "files") return fileCards(run.files);
  if (node.kind === "agent") return firstAndLast(run, node.children);
  if (node.kind === "conversation") {
    return node.children.map((child) => turnCards(stepOf(run, child)?.turn));
  }
  const outcome = run.outcome !== null && card("system", "Result", valueBlock(run.outcome));
  return [
    firstAndLast(run, run.nodes),
    outcome && [heading("Outcome"), outcome],
    !run.steps.length && note("The cassette holds no steps."),
  ];
}

/** Draws what a service's user said, and what the service answered. */
function turnCards(turn) {
  return [
    turn?.said && card("user", "User", valueBlock(turn.said)),
    turn?.answered && card("assistant", "Service", valueBlock(turn.answered)),
  ];
}

function fileCards(files) {
  if (!files.length) return note("The files were watched, and the run changed none of them.");
  return files.map(fileCard);
}

/** Finds the pictures and files that came with a tool's result. */
function resultAttachments(run, tool) {
  const messages = tool.answered ? run.steps[tool.answered - 1].sent : [];
  for (const message of messages) {
    const at = message.tool_results?.findIndex((result) => result.id === tool.id) ?? -1;
    if (at >= 0) return message.resultAttachments?.[at];
  }
  return [];
}

function toolOverview(run, tool) {
  const at = (words, step) => step && el("span.aside", words, stepLink(run, step));
  const title = ["Arguments", at("asked for at ", tool.asked)];
  const asked = card("assistant", title, argumentsBlock(tool.arguments));
  const hosted = tool.hosted && note("The provider ran this tool itself, during the model call.");
  if (tool.result === null) return [hosted, asked, note("No result was recorded.")];
  const result = card(
    tool.failed ? "failed" : "tool",
    [tool.failed ? "Error" : "Result", at("sent to the model at ", tool.answered)],
    resultBlock(tool.result, resultAttachments(run, tool)),
  );
  return [hosted, asked, result];
}

/** Draws what the first model call among these rows was sent, and what the last one replied. */
function firstAndLast(run, nodes) {
  const turns = nodes.filter((node) => node.kind === "model").map((node) => stepOf(run, node));
  const first = turns[0];
  const last = turns.findLast((step) => step.reply);
  const at = (step) => el("span.aside", stepLink(run, step.number));
  const input = first && messageList(run, first.sent, 2, SHOWN_OF_FIRST_INPUT);
  return [
    first && [heading("First input", at(first)), input],
    last && [heading("Last reply", at(last)), markWarnings(last), messageCards(run, last.reply)],
  ];
}
