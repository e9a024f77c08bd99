// Reads the pool that pool.py wrote. Values are shared, so never change a recorded one.

const KEYS = Symbol("keys in recorded order");

/** A number that JavaScript would round. */
class ExactNumber {
  constructor(text) {
    this.text = text;
  }
}

let sharedTexts = null;

const readBlock = (id) => JSON.parse(document.getElementById(id).textContent);

function unescaped(text, layers) {
  if (!layers) return text;
  const escapes = /\\(?:["\\/nrt]|u[0-9a-fA-F]{4})/g;
  const plainer = text.replace(escapes, (escape) => JSON.parse(`"${escape}"`));
  return unescaped(plainer, layers - 1);
}

function readArray(values, items) {
  const array = [];
  for (const item of items) {
    if (!Array.isArray(item)) {
      array.push(values[item]);
      continue;
    }
    const [source, from, to] = item;
    for (let at = from; at < to; at++) array.push(values[source][at]);
  }
  return array;
}

function readObject(values, [keys, ...items]) {
  const object = Object.create(null);
  object[KEYS] = values[keys];
  items.forEach((item, n) => (object[values[keys][n]] = values[item]));
  return object;
}

function unpool(entries) {
  const values = [];
  const readers = {
    n: ([text]) => new ExactNumber(text),
    s: ([base, from, to, text]) => values[base].slice(0, from) + text + values[base].slice(to),
    q: ([base, layers, from, to, before, after]) =>
      before + unescaped(values[base], layers).slice(from, to) + after,
    t: ([number]) => (sharedTexts ??= readBlock("texts"))[number],
    a: (items) => readArray(values, items),
    o: (items) => readObject(values, items),
  };
  for (const entry of entries) {
    values.push(Array.isArray(entry) ? readers[entry[0]](entry.slice(1)) : entry);
  }
  return values.at(-1);
}

function toJson(value) {
  if (value instanceof ExactNumber) return value.text;
  if (Array.isArray(value)) return `[${value.map(toJson).join(",")}]`;
  if (!value?.[KEYS]) return JSON.stringify(value);
  const fields = value[KEYS].map((key) => `${JSON.stringify(key)}:${toJson(value[key])}`);
  return `{${fields.join(",")}}`;
}

/** Returns the run's tree. If its files were watched, they get a last row. */
function treeWithFiles(run) {
  const root = { ...run.tree, name: run.title };
  if (!run.files) return root;
  const name = `${run.files.length || "No"} file${run.files.length === 1 ? "" : "s"} changed`;
  const blank = { step: null, tool: null, duration: null, totals: {}, children: [] };
  return { ...root, children: [...root.children, { ...blank, kind: "files", name }] };
}

/** Adds to a run what the page looks things up by. */
function openRun(run, number) {
  const nodes = [];
  const stepNodes = [];
  const visit = (recorded, parent) => {
    const node = { ...recorded, parent, depth: parent ? parent.depth + 1 : 0, index: nodes.length };
    nodes.push(node);
    if (node.step) stepNodes[node.step] = node;
    node.children = recorded.children.map((child) => visit(child, node));
    return node;
  };
  const root = visit(treeWithFiles(run), null);
  const filesNode = run.files && nodes.at(-1);
  const toolsById = new Map();
  for (const tool of run.tools) {
    if (!toolsById.has(tool.id)) toolsById.set(tool.id, []);
    toolsById.get(tool.id).push(tool);
  }
  const numbered = [run, ...run.steps].flatMap((holder) => holder.passages);
  const passages = numbered.sort(([a], [b]) => a - b).map(([, passage]) => passage);
  const steps = run.steps.map((step) => ({ ...step, rows: [], tolerated: [], marks: [] }));
  const found = { root, nodes, stepNodes, filesNode, toolsById, passages };
  return { ...run, key: "ab"[number], steps, ...found };
}

const stepOf = (run, node) => (node.step ? run.steps[node.step - 1] : null);
const toolOf = (run, node) => (node.tool === null ? null : run.tools[node.tool]);

/** Tells each step what the comparison or the experiment has to say of it. */
function annotate(runs, comparison, marks) {
  comparison?.rows.forEach((row, index) => {
    if (isTolerated(row)) {
      for (const each of row.differences)
        runs[0].steps[each.step - 1]?.tolerated.push([row.name, each]);
    } else if (isChange(row)) {
      for (const run of runs) run.steps[row[run.key] - 1]?.rows.push(index);
    }
  });
  for (const [step, label, tone, text] of marks ?? []) {
    runs.at(-1)?.steps[step - 1]?.marks.push({ label, tone, meaning: () => text });
  }
}

/** Reads the block of one of the page's runs, the first time that it is needed. */
function contentOf(entry) {
  if (entry.isLeftOut) return { runs: [], comparison: null };
  if (!entry.content) {
    const { runs, comparison, marks, opensAt } = unpool(readBlock(`run-${entry.of}`));
    entry.content = { runs: runs.map(openRun), comparison, opensAt };
    annotate(entry.content.runs, comparison, marks);
  }
  return entry.content;
}

const DATA = unpool(readBlock("data"));
const OVERVIEW = DATA.overview;
const ENTRIES = DATA.entries.map(
  ([title, verdict, tone, reason, change, figures, isFine, isLeftOut], n) => {
    return { of: n + 1, title, verdict, tone, reason, change, figures, isFine, isLeftOut };
  },
);

// What the open entry holds: one run or two, and what they are compared by.
let RUNS = [];
let COMPARISON = null;
