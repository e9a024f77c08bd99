// Runs in a vitest worker, before each test file.
import { createRequire } from "node:module";
import { afterAll, beforeAll, beforeEach, expect, inject } from "vitest";

// Vite would rewrite these if they were imported, and `vi.mock` would reach into them.
const require = createRequire(import.meta.url);
/** @type {typeof import("../port.js")} */
const { closePort, openPort } = require("../port.js");
/** @type {typeof import("../test-file.js")} */
const { TestFile } = require("../test-file.js");
/** @type {typeof import("./plugin.js")} */
const { sharesModules } = require("./plugin.js");
/** @type {typeof import("../settings.js")} */
const { roundsOf } = require("../settings.js");

/** @typedef {import("vitest").RunnerTask} Task */

// The control calls have a time limit of their own.
const NO_TIME_LIMIT = 0;
const KEPT_PORT = Symbol.for("wiretape.port");

const run = inject("wiretapeRun");
const worker = Reflect.get(globalThis, "__vitest_worker__");
const keepsPort = sharesModules(worker.config);
const port = Reflect.get(globalThis, KEPT_PORT) ?? (await openPort(run));
if (keepsPort) Reflect.set(globalThis, KEPT_PORT, port);

const file = new TestFile(
  run,
  port,
  /** @type {string} */ (expect.getState().testPath),
  globalThis,
);
await file.open();

/** @type {Map<Task, import("../test-file.js").Test>} */
const tests = new Map();

beforeAll(async () => {
  addTests(worker.current.file, []);
  for (const [task, test] of tests) {
    if (run.settings.trial) task.repeats = roundsOf(run.settings) - 1;
    // vitest reads `retry` before any hook of the test, so it must be raised now.
    if (task.mode === "run" && !task.concurrent && (await file.planSurvey(test))) addRetry(task);
  }
}, NO_TIME_LIMIT);

beforeEach(async ({ task, onTestFinished }) => {
  const test = /** @type {import("../test-file.js").Test} */ (tests.get(task));
  // vitest keeps a failure from one repeat to the next, and each trial needs its own ending.
  const hasFailedBefore = Boolean(run.settings.trial) && task.result?.state === "fail";
  if (hasFailedBefore) Object.assign(task.result ?? {}, { state: "run" });
  // The first to be added runs last, after every `afterEach` and fixture.
  onTestFinished(async () => {
    const { isSurvey } = test;
    const error = await file.end(test, endingOf(task));
    if (hasFailedBefore) Object.assign(task.result ?? {}, { state: "fail" });
    if (!error) return;
    // Neither `test.fails` nor `skip()` may absorb a finding.
    if (!isSurvey) Object.assign(task, { fails: false });
    Object.assign(task.result ?? {}, { pending: false });
    throw error;
  }, NO_TIME_LIMIT);
  await file.begin(test, Boolean(task.concurrent));
}, NO_TIME_LIMIT);

afterAll(async () => {
  const error = await file.close(tests.size > 0);
  if (!keepsPort) await closePort(run, port.address);
  if (error) throw error;
}, NO_TIME_LIMIT);

/**
 * @param {import("vitest").RunnerTestSuite} suite
 * @param {string[]} titles
 */
function addTests(suite, titles) {
  for (const task of suite.tasks) {
    if (task.type === "suite") addTests(task, [...titles, task.name]);
    else tests.set(task, file.addTest([...titles, task.name]));
  }
}

/** @param {Task} task */
function addRetry(task) {
  const { retry = 0 } = task;
  // The user's `condition` would not let a survey be retried.
  task.retry = 1 + (typeof retry === "number" ? retry : (retry.count ?? 0));
}

/** @param {Task} task */
function endingOf({ result }) {
  if (result?.state === "pass") return "passed";
  return result?.state === "fail" ? "failed" : "skipped";
}
