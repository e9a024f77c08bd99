// One test file in a worker. Each runner's adapter tells it when tests begin and end.
"use strict";

// Taken at once, because tests may mock it later.
const { existsSync, writeSync } = require("node:fs");
const path = require("node:path");
const { Attempts } = require("./attempts.js");
const { Cassette } = require("./cassette.js");
const { ask } = require("./control.js");
const { setCurrentFile } = require("./current.js");
const { failure, messageOf } = require("./errors.js");
const { OUTSIDE, finishGuard, startGuard, startRefusing } = require("./guard.js");
const { asJson } = require("./json.js");
const { writeNotes } = require("./notes.js");
const { cassetteOfHook, cassetteOfTest } = require("./paths.js");
const { redirectCalls, setVariables } = require("./port.js");
const { isOffline, refuseUnknownKeys } = require("./settings.js");

const OPTIONS = [
  "path",
  "expect",
  "contract",
  "allowUnused",
  "order",
  "exact",
  "ignore",
  "results",
  "keepGoing",
];
const CONCURRENT =
  "tests of one file that run at the same time cannot make calls, because the proxy could not tell " +
  "whose call is whose. Run this test by itself. Test files do run in parallel.";
const SURVEYED = "it ran offline first, to find where it has to go live, and must now run again";
const ENDED_THE_PROCESS = "it ended the process before its cassette could be checked";

/**
 * @typedef {import("../types/index.js").CassetteOptions} CassetteOptions
 * @typedef {import("./cassette.js").Ending} Ending
 * @typedef {import("./cassette.js").Result} Result
 *
 * @typedef {object} Test
 * @property {string} name
 * @property {string} path Its cassette, unless it asks for another.
 * @property {Attempts} attempts
 * @property {boolean} [isSurvey] Whether its next run only shows where it has to go live.
 * @property {Cassette} [cassette] In use while it runs by itself.
 * @property {number} [refusedBefore] While it runs beside others: the calls refused until it began.
 * @property {boolean} [wasDisturbed] Whether another test began after it had made a call.
 */

class TestFile {
  #run;
  #port;
  #global;
  /** @type {import("./notes.js").Notes} */
  #notes;
  /** @type {Map<string, number>} */
  #titleCounts = new Map();
  /** @type {Set<Test>} */
  #running = new Set();
  #hooksRunning = 0;
  /** @type {Map<string, Attempts>} By cassette, because a retry may run `withCassette` again. */
  #hookAttempts = new Map();
  /** @type {Promise<unknown>} */
  #lastStep = Promise.resolve();
  #restoreVariables = () => {};

  /** Keep `process.exit(0)` from hiding a problem, or a cassette that has no verdict yet. */
  #onExit = (/** @type {number} */ code) => {
    for (const test of this.#running) {
      if (test.cassette) this.#note(test.name, { problem: ENDED_THE_PROCESS });
    }
    if (this.#hooksRunning) this.#note("withCassette", { problem: ENDED_THE_PROCESS });
    const failed = Object.entries(this.#notes.results).filter(([, result]) => result.problem);
    if (code || !failed.length) return;
    // The runner may be in this very process, and then prints no summary.
    for (const [name, { problem }] of failed) writeSync(2, `wiretape: FAILED: ${name}: ${problem}\n`);
    process.exitCode = 1;
  };

  /**
   * @param {import("./run.js").Run} run
   * @param {import("./port.js").Port} port
   * @param {string} file
   * @param {{process: NodeJS.Process}} global The global object that the tests see.
   */
  constructor(run, port, file, global) {
    this.#run = run;
    this.#port = port;
    this.#global = global;
    this.#notes = { file, results: {}, cassettes: [], knowsAllTests: false, openAt: port.address };
  }

  /** Point this process at the port. Call it before any of the user's code is loaded. */
  async open() {
    redirectCalls(this.#port);
    // Jest gives the tests a copy of the variables, and their child processes the real ones.
    const environments = new Set([process.env, this.#global.process.env]);
    const restorers = [...environments].map((each) => setVariables(each, this.#port.variables));
    this.#restoreVariables = () => restorers.forEach((restore) => restore());
    setCurrentFile(this, this.#global);
    process.on("exit", this.#onExit);
    writeNotes(this.#run.folder, this.#notes);
    await startGuard(this.#run, this.#port.address, this.#notes.file);
  }

  /**
   * Name a test. Add them in the order of the file, as that tells tests of one name apart.
   * @param {string[]} titles Those of its `describe` blocks, then its own.
   * @returns {Test}
   */
  addTest(titles) {
    const key = JSON.stringify(titles);
    const count = (this.#titleCounts.get(key) ?? 0) + 1;
    this.#titleCounts.set(key, count);
    const cassette = cassetteOfTest(this.#notes.file, titles, count);
    this.#notes.cassettes.push(cassette);
    const name = titles.join(" > ") + (count > 1 ? ` (${count})` : "");
    return { name, path: cassette, attempts: new Attempts() };
  }

  /**
   * Ask whether a test should run offline first. Only for a runner that can then run it again.
   * @param {Test} test
   */
  async planSurvey(test) {
    const { mode } = this.#run.settings;
    if (isOffline(mode)) return false;
    test.isSurvey = await ask(this.#port.address, "tests/survey", { path: test.path, mode });
    return test.isSurvey;
  }

  /**
   * @param {Test} test
   * @param {boolean} isConcurrent
   */
  begin(test, isConcurrent) {
    return this.#inTurn(async () => {
      if (isConcurrent || this.#running.size) await this.#beginBesideOthers(test);
      else test.cassette = await this.#start(test.path, {}, test);
      this.#running.add(test);
    });
  }

  /**
   * Finish a test's cassette, and return the error that the test must fail with, if any.
   * @param {Test} test
   * @param {Ending} ending
   */
  end(test, ending) {
    return this.#inTurn(async () => {
      if (!this.#running.delete(test)) return undefined;
      const { cassette } = test;
      test.cassette = undefined;
      const pending = cassette ? cassette.finish(ending) : this.#endBesideOthers(test, ending);
      const result = await settled(pending);
      test.isSurvey = false;
      if (result.again) {
        // Noted, so that it fails the run if no retry comes to take its place.
        return this.#note(test.name, { problem: SURVEYED, mayRetry: true });
      }
      return this.#note(test.name, test.attempts.add(result, ending));
    });
  }

  /**
   * Return the error that the file must fail with, if any.
   * @param {boolean} knowsAllTests Whether all of them were added, and not only those that ran.
   */
  async close(knowsAllTests) {
    if (!this.#notes.openAt) return undefined;
    this.#notes.openAt = undefined;
    process.off("exit", this.#onExit);
    for (const test of this.#running) await this.end(test, "skipped");
    const error = await this.#inTurn(async () =>
      this.#note(OUTSIDE, await settled(finishGuard(this.#run, this.#port.address))),
    );
    this.#notes.knowsAllTests = knowsAllTests;
    writeNotes(this.#run.folder, this.#notes);
    return error;
  }

  /** Put the variables back, for a process that goes on to other work. */
  restoreVariables() {
    this.#restoreVariables();
  }

  /**
   * Hold back the end of the test until a report has arrived.
   * @param {Promise<unknown>} report
   */
  waitFor(report) {
    void this.#inTurn(() => report);
  }

  /** Return where tools and reports go. Outside any cassette, a local tool simply runs. */
  addressForHelper() {
    if (!this.#running.size && !this.#hooksRunning) return undefined;
    return { ...this.#port.address, timeout: 0 };
  }

  /** @param {CassetteOptions} given */
  useCassette(given) {
    return this.#inTurn(async () => {
      const [test] = this.#running;
      if (!test) throw failure("useCassette is for a test or a beforeEach; use withCassette here");
      if (!test.cassette) throw failure(CONCURRENT);
      const options = this.#checked(given);
      if (Object.keys(options).length) await this.#restart(test, test.cassette, options);
      const { path, mode } = test.cassette;
      return { path, mode: /** @type {any} */ (mode) };
    });
  }

  /**
   * @param {string} name
   * @param {() => unknown} body
   * @param {CassetteOptions} given
   * @returns {Promise<any>}
   */
  async withCassette(name, body, given) {
    if (typeof name !== "string" || typeof body !== "function") {
      throw failure('write it as withCassette("name", function)');
    }
    const options = this.#checked(given);
    const file = options.path ?? cassetteOfHook(this.#notes.file, name);
    const hook = `withCassette("${name}")`;
    const attempts = this.#hookAttempts.get(file) ?? new Attempts();
    this.#hookAttempts.set(file, attempts);
    const cassette = await this.#inTurn(async () => {
      const isShared = [...this.#running].some((test) => !test.cassette);
      if (isShared || this.#hooksRunning)
        throw failure(`${hook} must run by itself`);
      const started = await this.#start(file, options, { name: hook, attempts, isHook: true });
      this.#hooksRunning += 1;
      return started;
    });
    const [ended] = await Promise.allSettled([(async () => body())()]);
    const error = await this.#inTurn(async () => {
      this.#hooksRunning -= 1;
      const ending = ended.status === "fulfilled" ? "passed" : "failed";
      const result = await settled(cassette.finish(ending));
      return this.#note(hook, attempts.add(result, ending));
    });
    // The verdict comes first, as a mismatch is the likely cause of any other error.
    if (error) throw error;
    if (ended.status === "rejected") throw ended.reason;
    return ended.value;
  }

  /**
   * Run a step after all earlier ones, since each changes which cassette is in use.
   * @template T
   * @param {() => Promise<T>} step
   */
  #inTurn(step) {
    const done = this.#lastStep.then(step);
    this.#lastStep = done.catch(() => {});
    return done;
  }

  /**
   * @param {string} usualPath
   * @param {CassetteOptions} options
   * @param {import("./cassette.js").User} user
   */
  async #start(usualPath, options, user, run = this.#run) {
    const cassette = new Cassette(this.#port.address, options.path ?? usualPath, options);
    this.#notes.cassettes.push(cassette.path);
    const name = `${path.relative(process.cwd(), this.#notes.file)} > ${user.name}`;
    await cassette.start(run, { ...user, name }, this.#global.process.env);
    return cassette;
  }

  /**
   * @param {Test} test
   * @param {Cassette} earlier
   * @param {CassetteOptions} options
   */
  async #restart(test, earlier, options) {
    const hasMadeCalls = await earlier.discard();
    try {
      if (hasMadeCalls) throw failure("useCassette must come before the test's first call");
      const allOptions = { ...earlier.options, ...options };
      test.cassette = await this.#start(test.path, allOptions, test);
    } catch (error) {
      // The test goes on if it catches the error, and must then neither go live nor save.
      const settings = { ...this.#run.settings, mode: "replay", trial: undefined };
      test.cassette = await this.#start(earlier.path, {}, test, { ...this.#run, settings });
      this.#note(`${test.name} > useCassette`, { problem: messageOf(error) });
      throw error;
    }
  }

  /**
   * Check a cassette's options, and make its paths absolute.
   * @param {CassetteOptions} given
   * @returns {CassetteOptions}
   */
  #checked(given) {
    refuseUnknownKeys(given, OPTIONS, "cassette option");
    const options = asJson(given, "a cassette option");
    for (const key of ["path", "contract"]) {
      if (key in options) options[key] = path.resolve(path.dirname(this.#notes.file), options[key]);
    }
    return options;
  }

  /**
   * Let tests that run at the same time share one cassette that refuses every call.
   * @param {Test} test
   */
  async #beginBesideOthers(test) {
    const [first] = this.#running;
    const ownCassette = first?.cassette;
    if (ownCassette) {
      first.cassette = undefined;
      first.wasDisturbed = await ownCassette.discard();
      first.refusedBefore = 0;
    }
    if (!first || ownCassette)
      await startRefusing(this.#port.address, this.#notes.file, { nested: true });
    test.refusedBefore = (await ask(this.#port.address, "verdict")).findings.length;
  }

  /**
   * @param {Test} test
   * @param {Ending} ending
   * @returns {Promise<Result>}
   */
  async #endBesideOthers(test, ending) {
    const { findings } = await (this.#running.size
      ? ask(this.#port.address, "verdict")
      : ask(this.#port.address, "cassettes/finish", { discard: true }));
    const mayHaveCalled = test.wasDisturbed || findings.length !== test.refusedBefore;
    const leftCallsOut = ending === "passed" && existsSync(test.path);
    test.wasDisturbed = false;
    return mayHaveCalled || leftCallsOut ? { problem: CONCURRENT } : {};
  }

  /**
   * Keep a result for the summary, and return the error that it calls for.
   * @param {string} name
   * @param {Result} result
   */
  #note(name, result) {
    const isNews = result.problem || result.notes?.length;
    const earlier = Object.hasOwn(this.#notes.results, name) && this.#notes.results[name];
    // Two cassettes may go by one name, and the second must not hide the first one's problem.
    const wouldHide = earlier && earlier.problem && !earlier.mayRetry && !result.problem;
    if ((isNews || earlier) && !wouldHide) {
      this.#notes.results = { ...this.#notes.results, [name]: result };
      writeNotes(this.#run.folder, this.#notes);
    }
    return result.problem ? failure(result.problem) : undefined;
  }
}

/**
 * Wait for a result. If the proxy gives none, that is the problem.
 * @param {Promise<Result>} pending
 * @returns {Promise<Result>}
 */
function settled(pending) {
  return pending.catch((error) => ({ problem: messageOf(error) }));
}

exports.TestFile = TestFile;
