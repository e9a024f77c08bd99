// Tells wiretape what a proxy cannot see: local tool calls, state, spans and the outcome.
// Outside wiretape these do nothing, so an agent can keep them in production.
"use strict";

// Taken at once, because fake timers replace it later.
const { hrtime } = require("node:process");
const { ask } = require("./control.js");
const { currentAddress, currentFile } = require("./current.js");
const { NotJSONError, ReplayMismatchError, ToolError, WiretapeError } = require("./errors.js");
const { asJson } = require("./json.js");
const { conversation, tool } = require("./tool.js");

/** @typedef {typeof import("../types/index.js")} Api */

const NOT_SET_UP =
  "this test uses wiretape, but its runner is not set up, so its calls would go live. Use " +
  '`plugins: [wiretape()]` for vitest, `runner: "wiretape/jest"` for jest, or `wiretape-node-test`.';

/** @type {Promise<unknown>} */
let lastReport = Promise.resolve();

/**
 * Send a report after all earlier ones, so that a caller need not wait for it.
 * @param {string} endpoint
 * @param {() => object} makeBody
 * @returns {Promise<void>}
 */
async function report(endpoint, makeBody) {
  const address = currentAddress();
  if (!address) return;
  const body = makeBody();
  const sent = lastReport.then(() => ask(address, endpoint, body));
  lastReport = sent.catch(() => {});
  currentFile()?.waitFor(lastReport);
  await sent;
}

/** @type {Api["state"]} */
function state(name, value, { agent } = {}) {
  return report("state", () => ({ name, value: asJson(value, `state \`${name}\``), agent }));
}

/** @type {Api["outcome"]} */
function outcome(value) {
  return report("outcome", () => ({ value: asJson(value, "the outcome") }));
}

/** @type {Api["span"]} */
const span = async (name, body, { agent, attributes = {} } = {}) => {
  const began = hrtime.bigint();
  try {
    return /** @type {any} */ (await body());
  } finally {
    await report("span", () => ({
      name,
      duration: Number(hrtime.bigint() - began) / 1e9,
      attributes: asJson(attributes, `an attribute of span \`${name}\``),
      agent,
    }));
  }
};

/** @type {Api["useCassette"]} */
async function useCassette(options = {}) {
  return runningFile().useCassette(options);
}

/** @type {Api["withCassette"]} */
const withCassette = async (name, body, options = {}) => {
  return runningFile().withCassette(name, body, options);
};

function runningFile() {
  const file = currentFile();
  if (!file) throw new WiretapeError(NOT_SET_UP);
  return file;
}

module.exports = {
  tool,
  conversation,
  state,
  span,
  outcome,
  useCassette,
  withCassette,
  WiretapeError,
  ReplayMismatchError,
  NotJSONError,
  ToolError,
};
