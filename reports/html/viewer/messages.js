// Draws the messages of a conversation, and the tools that a model was offered.

const SHOWN_OF_INPUT = 1500;
const SHOWN_OF_SYSTEM = 500;
const MOST_MATCHES_UNFOLDED = 10;
const MESSAGES_IN_A_FOLD = 50;

const errorCard = (error) => error && card("failed", "Error", valueBlock(error));

function systemCard(title, text) {
  return text && card("system", title, prose(text, SHOWN_OF_SYSTEM));
}

/** Draws what a tool returned. It is often code or a table, so the font has a fixed width. */
function resultBlock(text, attachments = [], limit = undefined) {
  const hasText = text || !attachments.length;
  return [hasText && valueBlock(text, { plain: "pre", limit }), attachments.map(attachmentBlock)];
}

function resultCard(run, result, attachments, limit) {
  const sameId = (result.id && run.toolsById.get(result.id)) || [];
  const tool = sameId.find((each) => each.result === result.text);
  const name = result.name ?? (tool ?? sameId.at(-1))?.name;
  const failed = result.is_error || tool?.failed;
  const command = commandOf(tool?.arguments)?.line;
  const aside = command && el("span.aside", `$ ${brief(command)}`);
  const title = [failed ? "Tool error" : "Tool result", name && el("code", name), aside];
  return card(failed ? "failed" : "tool", title, resultBlock(result.text, attachments, limit));
}

function toolCallBlock(call, output) {
  const title = el("h4", badge("tool"), el("code", call.name));
  return el("div.call", title, argumentsBlock(call.arguments), output);
}

function messageCards(run, message, { title = capital(message.role), limit, step } = {}) {
  const results = (message.tool_results ?? []).map((result, n) =>
    resultCard(run, result, message.resultAttachments?.[n], limit),
  );
  const { reasoning, text } = message;
  const parts = [
    reasoning && el("div.reasoning", el("h4", "Reasoning"), prose(reasoning, SHOWN_OF_INPUT)),
    text && prose(text, limit),
    message.attachments?.map(attachmentBlock),
    message.tool_calls?.map((call) => toolCallBlock(call, step && commandOutput(run, step, call))),
  ].filter(Boolean);
  if (!parts.length && results.length) return results;
  return [results, card(message.role, title, parts.length ? parts : valueBlock(""))];
}

/** Returns the positions of the last `count` messages, and of those that the search finds. */
function messagesToShow(messages, count) {
  const first = messages.length > count + 1 ? messages.length - count : 0;
  const positions = [];
  let matches = 0;
  for (let at = messages.length - 1; at >= 0 && matches < MOST_MATCHES_UNFOLDED; at--) {
    if (at >= first) positions.push(at);
    else if (holdsQuery(messages[at])) {
      positions.push(at);
      matches++;
    }
  }
  return positions.reverse();
}

/** Draws the last `count` messages at once, and those before them on request. */
function messageList(run, messages, count, limit = SHOWN_OF_INPUT) {
  const parts = [];
  let next = 0;
  for (const at of messagesToShow(messages, count)) {
    const hidden = messages.slice(next, at);
    if (hidden.length) {
      const draw = () => messageList(run, hidden, MESSAGES_IN_A_FOLD);
      parts.push(folded(plural(hidden.length, "earlier message"), draw));
    }
    parts.push(messageCards(run, messages[at], { limit }));
    next = at + 1;
  }
  return parts;
}

/** Lists tools, one to a line. Each line opens to the whole definition. */
function toolList(tools) {
  const line = (tool) => {
    const [name, description, parameters] = tool;
    const title = [el("code", name), el("span.aside", description?.slice(0, 200))];
    const definition = () => [
      description && prose(description),
      parameters && valueBlock(parameters),
    ];
    return folded(title, definition, holdsQuery(tool));
  };
  return el("section.card.tools", tools.map(line));
}

function foldedTools(tools, noun) {
  if (!tools.length) return null;
  const names = el("span.aside", tools.map(([name]) => name).join(", "));
  return folded([plural(tools.length, noun), names], () => toolList(tools), holdsQuery(tools));
}
