// Reads the settings of a test run from the runner's configuration and from the environment.
"use strict";

const path = require("node:path");
const { failure } = require("./errors.js");

/** The control API's mode for each record mode. */
const MODES = new Map([
  ["none", "replay"],
  ["once", "once"],
  ["new_episodes", "extend"],
  ["all", "record"],
  ["rewrite", "record"],
  ["accept", "accept"],
  ["failed", "update"],
  ["stale", "refresh"],
]);
/** How the program's advice is to spell each thing that a user can ask for. */
const FLAGS = {
  record: "WIRETAPE_RECORD_MODE=once",
  accept: "WIRETAPE_RECORD_MODE=accept",
  update: "WIRETAPE_RECORD_MODE=failed",
  refresh: "WIRETAPE_RECORD_MODE=stale",
  rewrite: "WIRETAPE_RECORD_MODE=rewrite",
  keep_failed: "WIRETAPE_KEEP_FAILED=true",
  keep_going: "WIRETAPE_KEEP_GOING=true",
};
const VARIABLES = {
  recordMode: "WIRETAPE_RECORD_MODE",
  live: "WIRETAPE_LIVE",
  outside: "WIRETAPE_OUTSIDE",
  keepFailed: "WIRETAPE_KEEP_FAILED",
  results: "WIRETAPE_RESULTS",
  keepGoing: "WIRETAPE_KEEP_GOING",
  models: "WIRETAPE_MODEL",
  repeats: "WIRETAPE_REPEATS",
  maxCost: "WIRETAPE_MAX_COST",
  output: "WIRETAPE_OUTPUT",
  reports: "WIRETAPE_REPORT",
  program: "WIRETAPE_PROGRAM",
  timeout: "WIRETAPE_TIMEOUT",
};

/** @typedef {ReturnType<typeof readSettings>} CheckedSettings */

/**
 * @param {import("../types/index.js").Settings} given
 * @param {NodeJS.ProcessEnv} environment
 */
function readSettings(given, environment) {
  refuseUnknownKeys(given, Object.keys(VARIABLES), "setting");

  /**
   * @param {keyof typeof VARIABLES} key
   * @param {string} fallback
   */
  const read = (key, fallback) =>
    environment[VARIABLES[key]]?.trim() || `${given[key] ?? fallback}`;

  /**
   * @param {keyof typeof VARIABLES} key
   * @param {string[]} choices The first is the default.
   */
  function choose(key, choices) {
    const word = read(key, choices[0]).toLowerCase();
    if (choices.includes(word)) return word;
    throw failure(`${key} ($${VARIABLES[key]}) is "${word}"; use ${choices.join(", ")}`);
  }

  /** @param {keyof typeof VARIABLES} key */
  const isOn = (key) => ["true", "1"].includes(choose(key, ["false", "true", "0", "1"]));

  const timeout = Number(read("timeout", "60"));
  if (!(timeout >= 1 && timeout <= 86400)) {
    throw failure("timeout ($WIRETAPE_TIMEOUT) must be from 1 to 86400 seconds");
  }
  const mode = /** @type {string} */ (MODES.get(choose("recordMode", [...MODES.keys()])));
  const trial = readTrial(read);
  if (trial && mode !== "replay") {
    throw failure("a trial of models ($WIRETAPE_MODEL) changes no cassette, so it takes no record mode");
  }
  return {
    mode,
    trial,
    live: choose("live", ["all", "llm"]),
    outside: choose("outside", ["refuse", "pass"]),
    keepFailed: isOn("keepFailed"),
    // If these two are not given, wiretape's own settings hold.
    results: read("results", "") ? choose("results", ["text", "verdicts"]) : undefined,
    keepGoing: read("keepGoing", "") ? isOn("keepGoing") : undefined,
    program: read("program", "wiretape"),
    timeout,
  };
}

/**
 * Return the models to try and how, as the program takes them.
 * @param {(key: keyof typeof VARIABLES, fallback: string) => string} read
 */
function readTrial(read) {
  /** @param {keyof typeof VARIABLES} key */
  const list = (key) => [...new Set(read(key, "").split(",").map((each) => each.trim()))].filter(Boolean);
  const models = list("models");
  if (!models.length) return undefined;
  const repeats = Number(read("repeats", "10"));
  if (!Number.isInteger(repeats) || repeats < 1 || repeats > 1000) {
    throw failure("repeats ($WIRETAPE_REPEATS) must be from 1 to 1000");
  }
  const maxCost = read("maxCost", "") ? Number(read("maxCost", "")) : undefined;
  if (maxCost !== undefined && !(maxCost >= 0 && Number.isFinite(maxCost))) {
    throw failure("maxCost ($WIRETAPE_MAX_COST) must be an amount of US dollars");
  }
  const output = read("output", "") ? path.resolve(read("output", "")) : undefined;
  const reports = list("reports").map((each) => path.resolve(each));
  return { models, repeats, max_cost: maxCost, output, reports };
}

/**
 * Tell how often each test has to run.
 * @param {CheckedSettings} settings
 */
function roundsOf({ trial }) {
  return trial ? trial.models.length * trial.repeats : 1;
}

/** @param {CheckedSettings} settings */
function needsRealKeys({ mode, trial }) {
  // Another server gets none of the agent's keys.
  return trial ? !trial.models.every((model) => model.includes("@http")) : !isOffline(mode);
}

/**
 * @param {object} given
 * @param {string[]} known
 * @param {string} what
 */
function refuseUnknownKeys(given, known, what) {
  if (!given || typeof given !== "object") throw failure(`give the ${what}s as an object`);
  const unknown = Object.keys(given).find((key) => !known.includes(key));
  if (unknown) throw failure(`there is no ${what} \`${unknown}\`; use ${known.join(", ")}`);
}

/**
 * Tell whether a mode of the control API never calls an upstream.
 * @param {string} mode
 */
function isOffline(mode) {
  return mode === "replay" || mode === "accept";
}

module.exports = { FLAGS, isOffline, needsRealKeys, readSettings, refuseUnknownKeys, roundsOf };
