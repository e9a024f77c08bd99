// What `runner: "wiretape/jest"` names: jest's own runner, with the proxy started around it.
//
// It takes this place in the configuration because the others, such as `preset`, `globalSetup` and
// `testEnvironment`, are often in use, and a comment in a test file can replace the last.
"use strict";

const { createRequire } = require("node:module");
const path = require("node:path");
const { startRun } = require("../run.js");

const FILE_RUNNER = path.join(__dirname, "file-runner.js");

/** @typedef {import("jest-runner").Test} Test */

class WiretapeRunner {
  supportsEventEmitters = true;
  #rootDir;
  #runner;

  /** @param {ConstructorParameters<typeof import("jest-runner").default>} args */
  constructor(...args) {
    this.#rootDir = args[0].rootDir;
    const Runner = loadJestsRunner(this.#rootDir);
    this.#runner = new Runner(...args);
    this.on = this.#runner.on.bind(this.#runner);
  }

  /**
   * @param {Test[]} tests
   * @param {import("jest-runner").TestWatcher} watcher
   * @param {import("jest-runner").TestRunnerOptions} options
   */
  async runTests(tests, watcher, options) {
    if (!tests.length) return;
    const settings = tests[0].context.config.globals.wiretape ?? {};
    const { run, rounds, finish } = await startRun(this.#rootDir, settings, process.env);
    try {
      const joined = tests.map((test) => withFileRunner(test, run));
      for (const _ of rounds()) {
        if (!watcher.isInterrupted()) await this.#runner.runTests(joined, watcher, options);
      }
    } finally {
      await finish({ isCutOff: watcher.isInterrupted() });
    }
  }
}

/**
 * Load the runner of the project's own jest, which may be the only package that can see it.
 * @param {string} rootDir
 * @returns {typeof import("jest-runner").default}
 */
function loadJestsRunner(rootDir) {
  const jest = require.resolve("jest", { paths: [rootDir, process.cwd()] });
  const core = createRequire(jest).resolve("@jest/core");
  return createRequire(core)("jest-runner").default;
}

/**
 * @param {Test} test
 * @param {import("../run.js").Run} run
 * @returns {Test}
 */
function withFileRunner(test, run) {
  const { config } = test.context;
  const wiretape = { run, testRunner: config.testRunner };
  const changed = { ...config, testRunner: FILE_RUNNER, wiretape };
  return { ...test, context: { ...test.context, config: changed } };
}

module.exports = WiretapeRunner;
