// Draws the tool calls that a reader knows in another form: an edit, a patch, a command.

const EDIT_KEYS = [
  ["old_string", "new_string"],
  ["old_str", "new_str"],
  ["oldString", "newString"],
  ["oldText", "newText"],
  ["old_text", "new_text"],
];
const PATH_KEYS = ["file_path", "filePath", "path"];
const CONTENT_KEYS = ["content", "file_text"];
const COMMAND_KEYS = ["command", "cmd"];
const PATCH = /^(\*\*\* Begin Patch|diff --git |--- .*\n\+\+\+ )/;

const isText = (value) => typeof value === "string";
const textKey = (value, keys) => keys.find((key) => isText(value?.[key]));
const editKeys = (value) => EDIT_KEYS.find((keys) => keys.every((key) => isText(value?.[key])));

/** Writes an edit as a diff. The lines that both texts begin and end with are its context. */
function editDiff(edit) {
  const [before, after] = editKeys(edit).map((key) => (edit[key] ? edit[key].split("\n") : []));
  const most = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < most && before[head] === after[head]) head++;
  while (head + tail < most && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const signed = (sign, lines) => lines.map((line) => `${sign}${line}\n`).join("");
  return [
    signed(" ", before.slice(0, head)),
    signed("-", before.slice(head, before.length - tail)),
    signed("+", after.slice(head, after.length - tail)),
    signed(" ", before.slice(before.length - tail)),
  ].join("");
}

/** Returns the diff that a call makes, and the arguments that it stands for. */
function changeToFile(value) {
  const path = textKey(value, PATH_KEYS);
  const content = textKey(value, CONTENT_KEYS);
  const patch = value[KEYS].find((key) => isText(value[key]) && PATCH.test(value[key]));
  const { edits } = value;
  if (editKeys(value)) return { diff: editDiff(value), used: editKeys(value) };
  if (Array.isArray(edits) && edits.length && edits.every(editKeys)) {
    const hunk = (edit) => {
      const others = edit[KEYS].filter((key) => !editKeys(edit).includes(key));
      const options = others.map((key) => ` ${key}: ${toJson(edit[key])}`).join("");
      return `@@${options}\n${editDiff(edit)}`;
    };
    return { diff: edits.map(hunk).join(""), used: ["edits"] };
  }
  if (patch) return { diff: value[patch], used: [patch] };
  if (!path || !content || !value[content]) return null;
  return { diff: editDiff({ old_string: "", new_string: value[content] }), used: [content] };
}

/** Returns the command line that a call runs, and the argument that holds it. */
function commandOf(value) {
  // An editor's `command` is one of its own words, such as "view".
  if (!value?.[KEYS] || textKey(value, PATH_KEYS)) return null;
  const key = COMMAND_KEYS.find((each) => value[each]);
  const words = value[key];
  if (isText(words)) return { line: words, used: [key] };
  if (!Array.isArray(words) || !words.every(isText)) return null;
  const quoted = (word) =>
    /^[\w./=:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
  return { line: words.map(quoted).join(" "), used: [key] };
}

function fieldList(value, keys) {
  const field = (key) => [el("dt", key), el("dd", valueBlock(value[key], { plain: "pre" }))];
  return keys.length && el("dl.fields", keys.map(field));
}

/** Draws a tool's arguments. If one has several lines, as code does, each gets its own block. */
function argumentsBlock(value) {
  const source = toJson(value);
  const diffBlock = (diff) => textBlock("pre.diff", diff, { draw: diffLines, source });
  if (isText(value) && PATCH.test(value)) return diffBlock(value);
  if (!value?.[KEYS]) return valueBlock(value);
  const others = (used) =>
    fieldList(
      value,
      value[KEYS].filter((key) => !used.includes(key)),
    );
  const change = changeToFile(value);
  if (change) return [others(change.used), diffBlock(change.diff)];
  const command = commandOf(value);
  if (command) return [textBlock("pre.command", command.line, { source }), others(command.used)];
  const hasLines = (key) => isText(value[key]) && value[key].includes("\n");
  return value[KEYS].some(hasLines) ? others([]) : valueBlock(value);
}

/** Draws what a command printed, below the reply that asks for it. */
function commandOutput(run, step, call) {
  if (!commandOf(call.arguments)) return null;
  const tool = run.toolsById.get(call.id)?.find((each) => each.asked === step.number);
  if (!tool || tool.result === null) return null;
  const title = el("h4", "Output", tool.failed && pill("failed", "bad"));
  return el("div.printed", title, resultBlock(tool.result, [], SHOWN_OF_INPUT));
}
