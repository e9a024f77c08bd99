// One test run, seen from the runner's main process: the proxy's start, and the summary.
"use strict";

const { spawn } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { createInterface } = require("node:readline");
const { failure, messageOf } = require("./errors.js");
const { readNotes } = require("./notes.js");
const { removeEmptyFolders } = require("./paths.js");
const { isOffline, needsRealKeys, readSettings, roundsOf } = require("./settings.js");
const { askForSummary, summarise } = require("./summary.js");

/** The version of the control API that this package speaks. The program must have the same. */
const PROTOCOL = "5";
const INSTALL = "run `uv tool install --force .` in a clone of wiretape's repository";
const SECONDS_TO_STOP = 5;
/** The proxy's lines that only repeat what a failed test has said. */
const ALREADY_TOLD = /^wiretape: refused a request: .*\n/gm;

/**
 * What a worker needs to join the run. It is plain JSON.
 * @typedef {object} Run
 * @property {import("./settings.js").CheckedSettings} settings
 * @property {Record<string, string>} variables What the proxy wants in a client's environment.
 * @property {string} folder A temporary folder, for the workers' notes.
 */

/**
 * Start the proxy. This returns once its port is bound, so it loads while the workers do.
 * @param {string} root The project's folder, which all cassettes are under.
 * @param {import("../types/index.js").Settings} given
 * @param {NodeJS.ProcessEnv} environment
 */
async function startRun(root, given, environment) {
  const settings = readSettings(given, environment);
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "wiretape-js-"));
  const logs = [path.join(folder, "messages.log"), path.join(folder, "outside.log")];
  const readLogs = () => logs.map((log) => fs.readFileSync(log, "utf8"));
  const proxy = spawnProxy(root, settings, environment, logs);
  const ended = new Promise((resolve) => proxy.on("close", resolve));

  async function stopProxy() {
    proxy.stdin?.end();
    const timer = setTimeout(() => proxy.kill("SIGKILL"), SECONDS_TO_STOP * 1000);
    await ended;
    clearTimeout(timer);
    fs.rmSync(folder, { recursive: true, force: true });
  }

  let variables;
  try {
    variables = JSON.parse(await firstLine(proxy, settings.timeout));
  } catch (error) {
    const [messages] = readLogs();
    proxy.kill();
    await stopProxy();
    throw failure(whyNotStarted(settings.program, error, messages));
  }

  /** Stop the proxy and print the summary. If that shows a failure, the process exits with 1. */
  async function finish({ isCutOff = false } = {}) {
    const notes = readNotes(folder);
    const [messages, outsideLog] = readLogs();
    const isLost = proxy.exitCode !== null || proxy.signalCode !== null;
    const trial = settings.trial && { trial: settings.trial, run_folder: folder, is_cut_off: isCutOff };
    const where = { cwd: root, env: environment };
    const sumUp = (/** @type {object} */ told) => askForSummary(settings.program, where, told);
    const { text, hasFailed, exitCode } = summarise(root, notes, outsideLog, sumUp, trial);
    await stopProxy();
    if (!isOffline(settings.mode)) notes.forEach((each) => removeEmptyFolders(each.file));
    process.stderr.write(messages.replace(ALREADY_TOLD, "") + text);
    // Set last, because a runner that saw no failure may set 0.
    if (isLost) {
      process.stderr.write("wiretape: FAILED: the proxy ended before the tests did\n");
      process.once("exit", () => (process.exitCode = 2));
    } else if (exitCode) process.once("exit", () => (process.exitCode = exitCode));
    else if (hasFailed) process.once("exit", (code) => (process.exitCode = code || 1));
  }

  /** Yield once for each time that the tests are to run: more than once only to try models. */
  function* rounds() {
    const stopped = path.join(folder, "trials", "stopped");
    for (let round = 0; round < roundsOf(settings) && !fs.existsSync(stopped); round++) yield round;
  }

  /** @type {Run} */
  const run = { settings, variables, folder };
  return { run, rounds, finish };
}

/**
 * @param {string} root
 * @param {import("./settings.js").CheckedSettings} settings
 * @param {NodeJS.ProcessEnv} environment
 * @param {string[]} logs Files, and not pipes, so that the proxy never waits for a reader.
 */
function spawnProxy(root, settings, environment, logs) {
  const args = ["serve", "control", "--protocol", PROTOCOL, "--piped", "--root", root];
  args.push("--outside", settings.outside, "--outside-log", "3");
  if (!needsRealKeys(settings)) args.push("--dummy-keys");
  const files = logs.map((log) => fs.openSync(log, "a"));
  const proxy = spawn(settings.program, args, {
    cwd: root,
    env: environment,
    // It stops when its stdin closes, however this process ends.
    stdio: ["pipe", "pipe", ...files],
    // Ctrl-C is for the runner, which may still finish a cassette.
    detached: true,
  });
  files.forEach((file) => fs.closeSync(file));
  proxy.stdin?.on("error", () => {}); // A proxy that has ended needs no telling to stop.
  return proxy;
}

/**
 * @param {import("node:child_process").ChildProcess} proxy
 * @param {number} seconds
 * @returns {Promise<string>}
 */
function firstLine(proxy, seconds) {
  return new Promise((resolve, reject) => {
    const input = /** @type {import("node:stream").Readable} */ (proxy.stdout);
    createInterface({ input }).once("line", resolve);
    proxy.on("error", reject);
    proxy.on("close", (code) => reject(new Error(`it exited with ${code}`)));
    setTimeout(() => reject(new Error(`it was silent for ${seconds} s`)), seconds * 1000).unref();
  });
}

/**
 * @param {string} program
 * @param {unknown} error
 * @param {string} messages What the program printed.
 */
function whyNotStarted(program, error, messages) {
  if (/** @type {NodeJS.ErrnoException} */ (error).code === "ENOENT") {
    return `there is no program \`${program}\`. To install it, ${INSTALL}. Or name it in WIRETAPE_PROGRAM.`;
  }
  if (messages.includes("of the control API")) {
    return `the versions of \`${program}\` and of this npm package differ. To mend it, ${INSTALL}, and install this package from sdk/js in the same clone.`;
  }
  return `the proxy \`${program}\` did not start: ${messageOf(error)}\n${messages}`.trim();
}

module.exports = { startRun };
