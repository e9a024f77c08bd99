// Draws recorded values: text, JSON, pictures and bodies.

const SHOWN_AT_FIRST = 6000;
const ONE_LINE = 60;
const MOST_COLOURED = 200000;
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|\[\s*\]|\{\s*\}|[{}[\],:]|[^\s{}[\],:"]+/g;
const ESCAPED_LETTERS = /\\\\|((?:\\u(?!00[0-7])[0-9a-fA-F]{4})+)/g;
// How each format begins in base64. SVG is markup, so it stays text.
const PICTURE_STARTS = { png: "iVBORw0KGg", jpeg: "/9j/", gif: "R0lGOD", webp: "UklGR" };

/** The recorded text that each block on the page was made from. */
const blockSources = new WeakMap();

/** Lays JSON out on lines. It is not parsed, because that would round long numbers. */
function indented(json) {
  let depth = 0;
  const line = () => (json.length <= ONE_LINE ? " " : `\n${"  ".repeat(Math.min(depth, 40))}`);
  const spaced = json.match(JSON_TOKEN).map((token) => {
    if (token === "{" || token === "[") {
      depth++;
      return token + line();
    }
    if (token === "}" || token === "]") {
      depth--;
      return line() + token;
    }
    if (token === ",") return token + line();
    return token === ":" ? ": " : token;
  });
  return spaced.join("");
}

function isJson(text) {
  try {
    return /^\s*[[{]/.test(text) && Boolean(JSON.parse(text));
  } catch {
    return false;
  }
}

/** Writes out the escaped letters of a JSON text, which is then still the same JSON. */
function withLetters(text) {
  if (!text.includes("\\u") || !isJson(text)) return text;
  return text.replace(ESCAPED_LETTERS, (all, letters) => (letters ? JSON.parse(`"${all}"`) : all));
}

function coloured(json) {
  if (json.length > MOST_COLOURED) return json;
  const parts = json.split(/("[^"\\]*(?:\\.[^"\\]*)*"?|[\w.+-]+)/);
  return parts.map((part, n) => {
    if (n % 2 === 0) return part;
    if (part[0] !== '"') return el("span.literal", part);
    return parts[n + 1].startsWith(":") ? el("span.key", part) : part;
  });
}

/** Returns the beginning and the end of a long text that show at first, or null to show it all. */
function endsToShow(text, limit, showsEnd) {
  const at = shown.pattern ? text.search(shown.pattern) : -1;
  const length = at < 0 ? limit : Math.max(MOST_COLOURED, at + SHOWN_AT_FIRST);
  if (text.length < 1.2 * length) return null;
  const endLength = showsEnd ? Math.floor(limit / 3) : 0;
  // From the start of a line, if one is near.
  const end = text.slice(text.length - endLength).replace(/^.{0,100}\n/, "");
  return [text.slice(0, length - endLength), end];
}

/**
 * Shows a text, and the middle of a long one on request. The end of a plain text shows too: that
 * is where a prompt has its task, and where a command's output has its result.
 */
function textBlock(selector, text, { draw = String, limit = SHOWN_AT_FIRST, source = text } = {}) {
  const block = el(selector);
  blockSources.set(block, source);
  const ends = endsToShow(text, limit, draw === String);
  if (!ends) return fill(block, draw(text));
  const label = `Show all ${plural(text.length, "character")}`;
  const more = button("button.more", () => fill(block, draw(text)), label);
  return fill(block, draw(ends[0]), "…", more, ends[1] && `…${ends[1]}`);
}

const prose = (text, limit) => textBlock("div.prose", text, { limit });

/** Draws any recorded value. A text that spells JSON is shown as JSON. */
function valueBlock(value, { plain = "div.prose", keepEscapes = false, limit } = {}) {
  if (value === "") return el("div.prose.unknown", "empty");
  if (typeof value === "string" && !isJson(value)) return textBlock(plain, value, { limit });
  const source = typeof value === "string" ? value : toJson(value);
  const json = keepEscapes ? source : withLetters(source);
  return textBlock("pre", indented(json), { draw: coloured, source, limit });
}

/** Keeps the last two parts of an absolute path in quotes, which say the most about it. */
const shortPath = (json) => json.replace(/^"(?:\/[^/" ]+){2,}((?:\/[^/" ]+){2}")$/, '"…$1');

/** Returns the start of a value, for one line of the tree. */
function brief(value) {
  if (typeof value === "string") return withLetters(value).slice(0, 160);
  const pairs = value?.[KEYS]?.map((key) => `${key}: ${shortPath(toJson(value[key]))}`);
  return (pairs?.join(", ") ?? toJson(value)).slice(0, 160);
}

/** Draws a picture that the cassette itself holds. An address is never loaded. */
function picture(source) {
  const data = source.replace(/^data:[^,]*;base64,/, "");
  const type = Object.keys(PICTURE_STARTS).find((name) => data.startsWith(PICTURE_STARTS[name]));
  if (!type || /[^A-Za-z0-9+/=\s]/.test(data)) return null;
  const alt = `A recorded ${type.toUpperCase()} picture`;
  return el("div.picture", set(el("img"), { src: `data:image/${type};base64,${data}`, alt }));
}

function attachmentBlock([kind, source]) {
  const drawn = kind === "image" && source && picture(source);
  if (drawn) return drawn;
  const isName = source && source.length < 2000 && !/^data:|^[\w+/=-]{100,}$/.test(source);
  return el("div.prose.pills", pill(kind), isName && el("code", source));
}

/** Draws the body of a request or a response. */
function bodyBlock(part, { keepEscapes = false } = {}) {
  if (part.picture) return picture(part.picture);
  const asText = () => valueBlock(part.body, { plain: "pre", keepEscapes });
  if (!part.binary) return asText();
  const title = `${plural(part.bytes, "byte")} of binary data. Show as text`;
  return folded(title, asText, holdsQuery(part.body));
}

function diffLines(diff) {
  const tones = { "+": "span.line.ins", "-": "span.line.del", "@": "span.line.unknown" };
  return diff.split(/(?<=\n)/).map((line) => el(tones[line[0]] ?? "span.line", line));
}

function fileCard({ path, change, diff }) {
  const title = [el("code", path), pill(change, toneOf(change))];
  return card("file", title, diff && textBlock("pre.diff", diff, { draw: diffLines }));
}
