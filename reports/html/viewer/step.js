// Draws the selected row of the tree: its heading, and for a step its four tabs.

const TABS = {
  conversation: conversationTab,
  snapshot: snapshotTab,
  changes: changesTab,
  raw: rawTab,
};
const KINDS = {
  run: "Run",
  conversation: "Conversation",
  agent: "Agent",
  tool: "Tool call",
  span: "Span",
  files: "What the run did to its files",
};

/** Returns the heading and the content for a row. */
function nodeDetail(run, node, tab) {
  const step = stepOf(run, node);
  const head = el(
    "div.top",
    el("div.path", pathTo(run, node), step ? `Step ${node.step}` : KINDS[node.kind]),
    el("h1", badge(node.kind), el("span", node.name), nodePills(run, node)),
    nodeFigures(node),
    step && tabBar(run, node, step, tab),
  );
  return [head, el("div.stack.body", step ? TABS[tab](run, step) : overview(run, node))];
}

function pathTo(run, node) {
  const path = [];
  for (let above = node.parent; above?.parent; above = above.parent) {
    path.unshift([link("a", placeOf(run, above), above.name), el("span", "/")]);
  }
  return path;
}

function nodePills(run, node) {
  const step = stepOf(run, node);
  const marks = nodeMarks(run, node);
  const inferred = { title: "Its place in the tree was worked out from the traffic" };
  return [
    markPills(marks),
    step?.status && pill(String(step.status), statusTone(step, marks)),
    step?.chunks && pill("streamed"),
    step?.retryOf && pill(["retry of ", stepLink(run, step.retryOf)], "warn"),
    step?.fallbackFrom && pill(["fallback from ", stepLink(run, step.fallbackFrom)], "warn"),
    node.parallel && pill("parallel"),
    node.inferred && set(pill("inferred"), inferred),
  ];
}

/** A green 200 must not make a reply that went wrong look fine. */
function statusTone(step, marks) {
  if (step.status >= 400) return "bad";
  return marks.length ? "plain" : "good";
}

function tokenSplit({ split }) {
  if (!split) return null;
  const [input, output, cached, reasoning] = split;
  const part = (count, name) => `${count.toLocaleString("en")} ${name}`;
  const parts = [part(input, "in"), part(output, "out")];
  if (cached) parts.push(part(cached, "cached"));
  if (reasoning) parts.push(part(reasoning, "reasoning"));
  return parts.join(" · ");
}

function nodeFigures({ kind, time, totals }) {
  if (kind === "files") return null;
  return el(
    "dl.figures",
    figure("Time", time),
    totals.cost && figure("Cost", totals.cost),
    totals.tokens && figure("Tokens", totals.tokens, tokenSplit(totals)),
  );
}

function tabBar(run, node, step, current) {
  const tabs = Object.keys(TABS).map((tab) => {
    const label = tab === FIRST_TAB && !turnOf(step) ? "call" : tab;
    const element = link("a", { ...placeOf(run, node), tab }, label);
    return set(element, { "aria-current": tab === current });
  });
  return el("nav.tabs", tabs);
}

/** Returns the state of the agent whose turn this step is, if it is part of a conversation. */
const turnOf = (step) => step.state.agents.find((agent) => agent.step === step.number);

function conversationTab(run, step) {
  return [conversation(run, step), differencesAt(step)];
}

function conversation(run, step) {
  const turn = turnOf(step);
  if (!turn) return inputAndOutput(run, step);
  return [promptPart(run, turn, Math.max(step.sent.length, 4)), outputPart(run, step)];
}

function promptPart(run, agent, messageCount) {
  return [
    foldedTools(agent.tools, "tool"),
    systemCard("System", agent.system),
    agent.historyMissing && note("It builds on a response that the cassette does not hold."),
    messageList(run, agent.messages, messageCount),
  ];
}

function outputPart(run, step) {
  const hosted = run.tools.filter((tool) => tool.hosted && tool.asked === step.number);
  return el(
    "div.stack.output",
    heading("Output"),
    markWarnings(step),
    errorCard(step.error),
    hosted.map(hostedToolCard),
    // A reply that is only hosted calls has nothing more to show.
    (step.reply || !hosted.length) && replyCards(run, step),
  );
}

function hostedToolCard(tool) {
  const title = ["Run by the provider", el("code", tool.name), markPills(marksOf(null, tool))];
  const result = tool.result !== null && resultBlock(tool.result, [], SHOWN_OF_SYSTEM);
  return card(tool.failed ? "failed" : "tool", title, argumentsBlock(tool.arguments), result);
}

function replyCards(run, step) {
  if (step.reply) return messageCards(run, step.reply, { step });
  if (step.mcp?.tools.length) {
    const count = plural(step.mcp.tools.length, "tool");
    return [note(`The server offers ${count}.`), toolList(step.mcp.tools)];
  }
  if (step.mcp?.messages.length) return mcpCards(step.mcp.messages);
  return step.response && card("assistant", "Response", bodyBlock(step.response));
}

/** Draws what an MCP client or server says of itself in `initialize`. */
function greetingCard(
  tone,
  role,
  { clientInfo, serverInfo, protocolVersion, capabilities, instructions },
) {
  const { name, version } = serverInfo ?? clientInfo;
  const ability = (key) => {
    const options = capabilities[key]?.[KEYS]?.filter((option) => capabilities[key][option]);
    return options?.length ? `${key} (${options.join(", ")})` : key;
  };
  const lines = [
    `Protocol: ${isText(protocolVersion) ? protocolVersion : "unknown"}`,
    `Capabilities: ${capabilities?.[KEYS]?.map(ability).join(", ") || "none"}`,
  ];
  const title = [role, el("code", [name, version].filter(isText).join(" "))];
  return card(tone, title, prose(lines.join("\n")), isText(instructions) && prose(instructions));
}

function mcpCards(messages) {
  const draw = (message) => {
    if (message.result?.serverInfo) return greetingCard("mcp", "Server", message.result);
    const title = message.result === undefined ? "Message" : "Result";
    return card("mcp", title, valueBlock(message.result ?? message));
  };
  const later = messages.slice(MESSAGES_IN_A_FOLD);
  const title = plural(later.length, "later message");
  return [
    messages.slice(0, MESSAGES_IN_A_FOLD).map(draw),
    later.length && folded(title, () => later.map(draw), holdsQuery(later)),
  ];
}

/** Draws what a step adds, without the history that it sends again. */
function inputAndOutput(run, step) {
  const { request } = step;
  const hasBody = request.body || request.picture;
  const greeting = step.mcp && request.body?.params?.clientInfo && request.body.params;
  let sent = messageList(run, step.sent, 4);
  if (greeting) sent = greetingCard("user", "Client", greeting);
  else if (!sent.length)
    sent = card("user", "Request", requestLine(step), hasBody && bodyBlock(request));
  return [turnCards(step.turn), heading("Input"), sent, outputPart(run, step)];
}

/** Returns the latest state of each tool call up to a step. */
function toolCallsUpTo(run, step) {
  const calls = new Map();
  for (const past of run.steps.slice(0, step.number)) {
    for (const agent of past.changes.agents) {
      for (const call of agent.calls) calls.set(call[0], call);
    }
  }
  return [...calls.values()];
}

function snapshotTab(run, step) {
  const calls = toolCallsUpTo(run, step);
  const draw = (some) => some.map((call) => toolCallCard(run, call));
  const agents = step.state.agents.map((agent) => {
    const own = calls.filter(([tool]) => run.tools[tool].agent === agent.name);
    const answered = own.filter(([, isAnswered]) => isAnswered);
    const pending = own.filter(([, isAnswered]) => !isAnswered);
    const title = plural(answered.length, "answered tool call");
    return [
      agentHeading(run, agent),
      promptPart(run, agent, 2),
      agent.reply && messageCards(run, agent.reply, { title: "Latest reply" }),
      answered.length && folded(title, () => draw(answered)),
      draw(pending),
    ];
  });
  const intro = note(`What each agent knew once step ${step.number} had been answered.`);
  return [intro, agents, reportedValues(step.state.reported)];
}

function changesTab(run, step) {
  const agents = step.changes.agents.map((agent) => [
    agentHeading(run, agent),
    foldedTools(agent.tools, "new tool"),
    agent.toolsRemoved.length && note(`No longer offered: ${agent.toolsRemoved.join(", ")}`),
    systemCard("New system prompt", agent.system),
    messageList(run, agent.messages, 8),
    agent.reply && messageCards(run, agent.reply, { title: "Reply" }),
    agent.calls.map((call) => toolCallCard(run, call)),
  ]);
  const any = agents.length || step.changes.reported.length;
  const intro = `What step ${step.number} changed in the snapshot${any ? "." : ": nothing."}`;
  return [note(intro), agents, reportedValues(step.changes.reported)];
}

function agentHeading(run, { name, model, step }) {
  const aside = el("span.aside", model, model && step && " · ", step && stepLink(run, step));
  return el("h2.named", badge("agent"), name, aside);
}

function toolCallCard(run, [number, isAnswered, result]) {
  const tool = run.tools[number];
  const failed = isAnswered && tool.failed;
  let state = pill("pending", "warn");
  if (isAnswered) state = failed ? pill("failed", "bad") : pill("answered", "good");
  const content = [argumentsBlock(tool.arguments), result !== null && resultBlock(result)];
  return card(failed ? "failed" : "tool", [el("code", tool.name), state], content);
}

function reportedValues(values) {
  const cards = values.map(([name, agent, value]) =>
    card("system", [el("code", name), agent && pill(agent)], valueBlock(value)),
  );
  return cards.length && [heading("Reported by the agent"), cards];
}

function requestLine(step) {
  const line = el("pre", el("span.key", step.method), ` ${step.url}`);
  blockSources.set(line, step.url);
  return line;
}

function statusLine(step) {
  const size = plural(step.response.bytes, "byte");
  const chunks = step.chunks && ` in ${plural(step.chunks, "chunk")}`;
  return el("pre", el("span.key", String(step.status)), " ", size, chunks);
}

function rawCard(tone, title, firstLine, part) {
  const lines = part.headers.map(([name, value]) => [el("span.key", name), `: ${value}\n`]);
  const count = plural(lines.length, "header");
  const headers = lines.length && folded(count, () => el("pre", lines), holdsQuery(part.headers));
  return card(tone, title, firstLine, headers, bodyBlock(part, { keepEscapes: true }));
}

function rawTab(run, step) {
  const { request, response } = step;
  return [
    rawCard("user", ["Request", el("code", step.id)], requestLine(step), request),
    response && rawCard("assistant", "Response", statusLine(step), response),
    !response && note("No response was recorded."),
    step.ending === "open" && note("The client or the run ended before the response did."),
    errorCard(step.error),
  ];
}
