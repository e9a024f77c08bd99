// Frozen tools: local functions whose calls are recorded and replayed.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const { isNativeError } = require("node:util").types;
const { ask } = require("./control.js");
const { currentAddress } = require("./current.js");
const { ToolError } = require("./errors.js");
const { asJson, isPlainObject } = require("./json.js");

const BUILT_IN_ERRORS = [Error, RangeError, ReferenceError, SyntaxError, TypeError, URIError];
// JSON has no `undefined`, and callers tell it from `null`.
const UNDEFINED = { $undefined: true };

// Where OpenTelemetry's API keeps its state once a program has set it up, and its current span.
const OPENTELEMETRY = Symbol.for("opentelemetry.js.api.1");
const CURRENT_SPAN = Symbol.for("OpenTelemetry Context Key SPAN");

const runningTool = new AsyncLocalStorage();
const namedConversation = new AsyncLocalStorage();

/** @type {typeof import("../types/index.js").conversation} */
function conversation(id, body) {
  if (typeof body !== "function") throw new TypeError('write conversation("id", function)');
  return namedConversation.run(id === undefined || id === null ? undefined : String(id), body);
}

/** @returns {string | undefined} */
function currentConversation() {
  const context = Reflect.get(globalThis, OPENTELEMETRY)?.context?.active();
  const traceId = context?.getValue(CURRENT_SPAN)?.spanContext().traceId;
  return namedConversation.getStore() || (/[^0]/.test(traceId ?? "") ? traceId : undefined);
}

/** @type {typeof import("../types/index.js").tool} */
function tool(name, body, { ignore = [], agent, errors = [] } = {}) {
  if (typeof name !== "string" || !name || typeof body !== "function" || !Array.isArray(ignore)) {
    throw new TypeError('write a tool as tool("name", function, { ignore: ["argument"] })');
  }

  /**
   * @this {unknown}
   * @param {Parameters<typeof body>} args
   * @returns {Promise<any>}
   */
  async function frozen(...args) {
    const address = currentAddress();
    // A tool that another one calls is part of that one's body, which no replay runs.
    if (!address || runningTool.getStore()) return body.apply(this, args);

    const named = asJson(namedArguments(args, ignore), `an argument of tool \`${name}\``);
    const call = { name, arguments: named, agent, conversation: currentConversation() };
    const answer = await ask(address, "tools/call", call);
    if (answer.exception) throw rebuilt(answer.exception, errors);
    if (!answer.run) return decoded(answer.result);

    let result;
    try {
      const returned = await runningTool.run(name, () => body.apply(this, args));
      result = encoded(returned, `the result of tool \`${name}\``);
    } catch (error) {
      await ask(address, "tools/result", { call: answer.call, exception: described(error) });
      throw error;
    }
    await ask(address, "tools/result", { call: answer.call, result });
    return decoded(result);
  }

  return Object.defineProperty(frozen, "name", { value: name });
}

/**
 * @param {unknown[]} args
 * @param {readonly string[]} ignore
 */
function namedArguments(args, ignore) {
  /** @type {[string, unknown][]} */
  let entries = args.map((value, index) => [`arg${index + 1}`, value]);
  const [first] = args;
  // A key such as `arg2` would hide the argument of that name.
  if (isPlainObject(first) && !Object.keys(first).some((key) => /^arg\d+$/.test(key))) {
    entries = [...Object.entries(first), ...entries.slice(1)];
  }
  return Object.fromEntries(entries.filter(([key]) => !ignore.includes(key)));
}

/**
 * @param {unknown} result
 * @param {string} what
 */
function encoded(result, what) {
  return result === undefined ? UNDEFINED : asJson(result, what);
}

/** @param {any} result */
function decoded(result) {
  return result?.$undefined === true ? undefined : result;
}

/** @param {unknown} error */
function described(error) {
  if (!isNativeError(error) && !(error instanceof Error)) {
    return { type: typeof error, message: "", ...whatJsonHolds({ thrown: error }) };
  }
  const { name, message } = error;
  const attributes = whatJsonHolds(error);
  return { type: error.constructor.name, name, message, attributes };
}

/** @param {object} fields */
function whatJsonHolds(fields) {
  /** @type {Record<string, unknown>} */
  const kept = {};
  for (const [key, value] of Object.entries(fields)) {
    try {
      if (value !== undefined) kept[key] = asJson(value, key);
    } catch {
      // A field such as a socket must not hide the error itself.
    }
  }
  return kept;
}

/**
 * Make the error that a tool threw. No constructor of the user's is run on a cassette's word.
 * @param {{type: string, message: string, name?: string, attributes?: object, thrown?: unknown}} recorded
 * @param {readonly Function[]} ownErrors
 */
function rebuilt(recorded, ownErrors) {
  if ("thrown" in recorded) return recorded.thrown;
  const kind = [...ownErrors, ...BUILT_IN_ERRORS].find((each) => each.name === recorded.type);
  const error = Reflect.construct(Error, [recorded.message], kind ?? ToolError);
  const name = recorded.name ?? recorded.type;
  Object.defineProperty(error, "name", { value: name, writable: true, configurable: true });
  return Object.defineProperties(
    error,
    Object.getOwnPropertyDescriptors(recorded.attributes ?? {}),
  );
}

module.exports = { conversation, tool };
