// Follows a value through a run, by the rules of trajectory/blame/sightings.py.
// Each place where the value appears is a "hop" of its trail.

const EXCERPT = 60;
const MOST_HOPS_SHOWN = 200;
const SOURCES = {
  model: "a model",
  tool: "a tool",
  user: "the user",
  application: "the application",
};
const JSON_KEY = /"[^"\\]{1,200}"\s*:/g;
const caseFolded = new Map();

// JavaScript has no case folding. Going through upper case makes ß and ss, or ς and σ, the same.
function foldCase(text) {
  const lower = text.normalize("NFKC").toLowerCase().toUpperCase().toLowerCase();
  return lower.normalize("NFKC").replaceAll("ς", "σ").replaceAll("i\u0307", "i");
}

const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

function firstMatch(pattern, texts) {
  for (const text of texts) {
    if (!caseFolded.has(text)) caseFolded.set(text, foldCase(text));
    const match = pattern.exec(caseFolded.get(text));
    if (match) return { text, start: match.index, end: match.index + match[0].length };
  }
  return null;
}

/** Tells whether a recorded value has the searched text anywhere in it. */
function holdsQuery(value) {
  if (!shown.pattern || value === null) return false;
  if (value instanceof ExactNumber) return holdsQuery(value.text);
  if (Array.isArray(value)) return value.some(holdsQuery);
  if (value[KEYS]) return value[KEYS].some((key) => holdsQuery(key) || holdsQuery(value[key]));
  return withLetters(String(value)).search(shown.pattern) >= 0;
}

function nodeOfHop(run, step, where) {
  if (where === "files" && run.filesNode) return run.filesNode;
  if (where === "outcome") return run.root;
  return run.stepNodes[step] ?? run.root;
}

/** Returns the hops of a value in a run, in time order. */
function blame(run, query) {
  const wanted = literal(foldCase(query));
  const anywhere = RegExp(wanted);
  const wholeWord = RegExp(`(?<![a-z0-9])${wanted}(?![a-z0-9])`);
  const hops = [];
  const hopCounts = new Map();
  for (const [step, own, given, where, texts, incidental, retold, quotes] of run.passages) {
    const last = hops.at(-1);
    if (incidental && last?.step === step && last.source === given) continue;
    const match = firstMatch(incidental ? wholeWord : anywhere, texts);
    if (!match) continue;
    // If a tool's own calls did not return the value, the application added it to the result.
    const wasAdded = retold.length && !firstMatch(anywhere, retold);
    const source = wasAdded ? "application" : given;
    const [agent] = quotes.find(([, quoted]) => firstMatch(anywhere, quoted)) ?? [own];
    const node = nodeOfHop(run, step, where);
    hopCounts.set(node, (hopCounts.get(node) ?? 0) + 1);
    const place = { ...placeOf(run, node), tab: FIRST_TAB, hop: hopCounts.get(node) };
    hops.push({ step, agent, source, where, texts, match, node, place });
  }
  return hops;
}

/** Returns a hop for each step that adds a JSON key with this text. `blame` reads only values. */
function keyHops(run, query) {
  const wanted = RegExp(literal(foldCase(query)));
  const seen = new Set();
  const keysIn = (value) => {
    if (!value || seen.has(value)) return [];
    seen.add(value);
    if (isText(value)) return isJson(value) ? (withLetters(value).match(JSON_KEY) ?? []) : [];
    if (Array.isArray(value)) return value.flatMap(keysIn);
    return value[KEYS]?.flatMap((key) => [`"${key}":`, ...keysIn(value[key])]) ?? [];
  };
  const said = (message) => [
    message?.text,
    message?.tool_calls?.map((call) => call.arguments),
    message?.tool_results?.map((result) => result.text),
  ];
  return run.steps.flatMap((step) => {
    const inMessages = firstMatch(wanted, keysIn([...step.sent, step.reply].map(said)));
    const inBodies = firstMatch(wanted, keysIn([step.request.body, step.response?.body]));
    const match = inMessages ?? inBodies;
    if (!match) return [];
    const node = run.stepNodes[step.number];
    const place = { ...placeOf(run, node), tab: inMessages ? FIRST_TAB : "raw" };
    const where = inMessages ? "a JSON key" : "a JSON key of the raw call";
    return {
      step: step.number,
      agent: step.agent,
      where,
      texts: [],
      match,
      node,
      place,
      isKey: true,
    };
  });
}

/** Returns the hops of a value, and then those of a key. */
function hopsOf(run, query) {
  const hops = blame(run, query);
  for (const hop of keyHops(run, query)) {
    hop.place.hop = hops.filter((each) => each.node === hop.node).length + 1;
    hops.push(hop);
  }
  return hops;
}

/** Turns an offset in the case-folded text into one in the text, whose length may differ. */
function originalOffset(text, offset) {
  if (!/[^\0-\x7f]/.test(text)) return offset;
  let [low, high] = [0, text.length];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (foldCase(text.slice(0, middle)).length <= offset) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** Marks a match, with this many characters of its text on either side. */
function excerpt(selector, { text, start, end }, around) {
  [start, end] = [originalOffset(text, start), originalOffset(text, end)];
  return el(
    selector,
    start > around && "…",
    text.slice(Math.max(start - around, 0), start),
    el("mark", text.slice(start, end)),
    text.slice(end, end + around),
    end + around < text.length && "…",
  );
}

function hopLink(hop, isOrigin) {
  const { step, agent, source, where, match, place } = hop;
  const title = el(
    "span.where",
    el("b", step ? `Step ${step}` : "Start"),
    agent && el("span.agent", agent),
    source && pill(source, source),
    el("span.aside", withCode(where)),
    isOrigin && pill("origin", "bad"),
  );
  const shownText = excerpt("span.excerpt", match, EXCERPT);
  // The keys n and p go through the hops, so the Tab key can pass them by.
  hop.link = set(link(`a.hop.${source ?? "plain"}`, place, title, shownText), { tabindex: -1 });
  return hop.link;
}

function trailView(run, query, hops) {
  if (!hops.length) return el("h2", `“${query}” appears nowhere in ${run.title}`);
  const links = hops.slice(0, MOST_HOPS_SHOWN).map((hop, n) => hopLink(hop, n === 0 && !hop.isKey));
  const origin = hops[0].isKey ? "is in a JSON key" : `came from ${SOURCES[hops[0].source]}`;
  const count = `${plural(hops.length - 1, "hop")} after that`;
  const aside = el("span.aside", count, RUNS[1] && ` in ${run.title}`);
  const rest = hops.length - links.length;
  return [
    el("h2", el("span", `“${query}” ${origin}`), aside),
    links,
    rest && note(`And ${rest} more. Type more of the value to narrow it down.`),
  ];
}

/** A value that only the replay sent is in no run, but it may be in a row of the report. */
function rowHoldsQuery(row) {
  const texts = (each) => [each.path, each.old?.join("") ?? null, each.new?.join("") ?? null];
  return holdsQuery([row.stderr ?? null, row.differences?.map(texts) ?? null]);
}

function reportMatchView(query) {
  const at = COMPARISON?.replay ? COMPARISON.rows.findIndex(rowHoldsQuery) : -1;
  if (at < 0) return null;
  const where = set(link("a", { change: at + 1 }, "the replay's report"), { tabindex: -1 });
  return note(`“${query}” appears in `, where, ".");
}

/** Draws a hop's whole text, for when the tab does not show it: a header, say, or a decoded URL. */
function hopCard({ where, match }) {
  const content = excerpt("div.prose", match, SHOWN_OF_INPUT);
  return card("found", el("span", "Found in the ", withCode(where)), content);
}
