// The guard is an empty cassette that is in use for the whole of a test file, and refuses every call.
// A test's own cassette lies on top of it. So the guard gets just the calls made outside any test.
"use strict";

const { ask } = require("./control.js");
const { cassetteOfHook } = require("./paths.js");
const { printable } = require("./summary.js");

/** Stands in the summary where a test's name would. */
const OUTSIDE = "outside any test";
const CURE =
  "Make the call in a test, or give it a cassette with withCassette(name, function). " +
  "A test must await each call that it starts.";

/**
 * @typedef {import("./control.js").Address} Address
 * @typedef {import("./run.js").Run} Run
 */

/**
 * @param {Run} run
 * @param {Address} address
 * @param {string} testFile
 */
async function startGuard(run, address, testFile) {
  if (run.settings.outside === "refuse") await startRefusing(address, testFile, { replace: true });
}

/**
 * @param {Run} run
 * @param {Address} address
 * @returns {Promise<import("./cassette.js").Result>}
 */
async function finishGuard(run, address) {
  if (run.settings.outside !== "refuse") return {};
  /** @type {{findings: {method: string, url: string}[]}} */
  const { findings } = await ask(address, "cassettes/finish", { discard: true });
  if (!findings.length) return {};
  const calls = new Set(findings.map(({ method, url }) => printable(`  ${method} ${url}`)));
  const problem = ["calls were refused, because no cassette was in use", ...calls, CURE].join("\n");
  return { problem, causes: { [problem]: problem } };
}

/**
 * @param {Address} address
 * @param {string} testFile
 * @param {{replace: true} | {nested: true}} how
 */
async function startRefusing(address, testFile, how) {
  const neverWritten = cassetteOfHook(testFile, OUTSIDE);
  await ask(address, "cassettes/start", { path: neverWritten, mode: "refuse", ...how });
}

module.exports = { OUTSIDE, finishGuard, startGuard, startRefusing };
