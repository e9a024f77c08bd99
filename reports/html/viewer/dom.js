// Everything on the page is made here, and a string only ever becomes a text node.

// Characters that would not show, or that would reorder the text around them.
const UNSEEN =
  /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]|\r(?!\n)/gu;

const ICONS = {
  run: "M5 3.5v9l7.5-4.5z",
  conversation: "M2.5 3h8v6H6l-2 2V9H2.5zM13.5 6v6H12v2l-2-2H8",
  inbound: "M2.5 3h11v8H7l-3 2.5V11H2.5z",
  agent: "M8 8a2.5 2.5 0 1 0 0-5 2.5 2.5 0 0 0 0 5zM3.5 13.5c.5-2 2.3-3 4.5-3s4 1 4.5 3",
  model: "M8 2l1.6 4.4L14 8l-4.4 1.6L8 14l-1.6-4.4L2 8l4.4-1.6z",
  tool: "M9 2 3.5 9H8l-1 5 5.5-7H8z",
  http: "M3 5.5h10L10.5 3M13 10.5H3L5.5 13",
  mcp: "M6 2v3m4-3v3M4 5h8v2.5a4 4 0 0 1-8 0zM8 11.5V14",
  local: "M5.5 4.5 2 8l3.5 3.5M10.5 4.5 14 8l-3.5 3.5",
  span: "M3 4v8M13 4v8M3 8h10",
  files: "M4 2h5l3 3v9H4zM9 2v3h3",
  tolerated: "M3 6.5c2-2.5 3.5 1.5 5 0s3.5-1 5-1M3 10.5c2-2.5 3.5 1.5 5 0s3.5-1 5-1",
  fold: "m6 4 4 4-4 4",
};

const byId = (id) => document.getElementById(id);
const capital = (word) => word[0].toUpperCase() + word.slice(1);
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Spells out the characters that would not show. */
function visible(text) {
  return text.replace(UNSEEN, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Replaces what `element` holds. Children may be nested arrays; empty ones are left out. */
function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child) element.append(typeof child === "string" ? visible(child) : child);
  }
  return element;
}

/** Makes an element: `el("div.card.wide", "text", otherElement)` */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  return fill(element, children);
}

function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function icon(name) {
  const svg = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const path = set(svg("path"), { d: ICONS[name] });
  return fill(set(svg("svg"), { viewBox: "0 0 16 16", "aria-hidden": true }), path);
}

const badge = (kind) => el(`span.badge.${kind}`, icon(kind));
const pill = (text, tone = "plain") => el(`span.pill.${tone}`, text);

function button(selector, action, ...children) {
  const element = set(el(selector, children), { type: "button" });
  element.addEventListener("click", action);
  return element;
}

/** Makes a section that opens on a click. `content` is called when it first opens. */
function folded(title, content, isOpen = false) {
  const details = el("details", el("summary", icon("fold"), title));
  const draw = () => details.append(el("div.stack", content()));
  if (isOpen) draw();
  else details.addEventListener("toggle", draw, { once: true });
  details.open = isOpen;
  return details;
}

function card(tone, title, ...content) {
  return el(`section.card.${tone}`, el("h3", title), content);
}

/** Sets what stands in backticks as code. It is for wiretape's own sentences. */
const withCode = (text) =>
  text.split(/`([^`]+)`/).map((part, n) => (n % 2 ? el("code", part) : part));

const heading = (...title) => el("h2", title);
const note = (...text) => el("p.note", text);
const warning = (...text) => el("p.warning", text);

function figure(label, value, detail) {
  const shown = value === "?" || !value ? el("span.unknown", "unknown") : value;
  return el("div.figure", el("dt", label), el("dd", shown, detail && el("small", detail)));
}
