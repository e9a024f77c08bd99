// One cassette in use. The program decides what becomes of it: see `runner/harness/each_test.py`.
"use strict";

const { ask } = require("./control.js");
const { setVariables } = require("./port.js");
const { FLAGS } = require("./settings.js");

/**
 * @typedef {"passed" | "failed" | "skipped"} Ending How the test's own code ended.
 *
 * @typedef {object} Result
 * @property {string} [problem] Why the test must fail.
 * @property {Record<string, string>} [causes] The differences behind the problem, by their keys.
 * @property {string | null} [remedy]
 * @property {boolean} [mayRetry] Whether the problem is only what a failed test left undone.
 * @property {string} [attempts] Which attempts had the problem, if there was more than one.
 * @property {object[]} [notes] What the program wants to hear of again, when it sums up.
 * @property {boolean} [wentLive]
 * @property {boolean} [wasSaved]
 * @property {boolean} [madeCalls]
 * @property {boolean} [again] Whether it was a survey, after which the test must run again.
 *
 * @typedef {object} User The test or hook that a cassette is for.
 * @property {string} name
 * @property {import("./attempts.js").Attempts} attempts
 * @property {boolean} [isSurvey] Whether it runs offline first, to show where it has to go live.
 * @property {boolean} [isHook]
 */

class Cassette {
  #address;
  #restoreVariables = () => {};
  mode = "";

  /**
   * @param {import("./control.js").Address} address
   * @param {string} path
   * @param {import("../types/index.js").CassetteOptions} options
   */
  constructor(address, path, options) {
    this.#address = address;
    this.path = path;
    this.options = options;
  }

  /**
   * @param {import("./run.js").Run} run
   * @param {User} user
   * @param {NodeJS.ProcessEnv} environment Gets dummies for the keys that a replay needs.
   */
  async start({ settings, folder }, { name, attempts, isSurvey, isHook }, environment) {
    const { path, expect, allowUnused, keepGoing, ...checks } = this.options;
    const test = {
      name,
      process: process.pid,
      cassette: {
        results: settings.results,
        ...checks,
        path: this.path,
        mode: settings.mode,
        nested: true,
        live: settings.live,
        keep_failed: settings.keepFailed,
        allow_unused: allowUnused,
        keep_going: keepGoing ?? settings.keepGoing,
      },
      flags: FLAGS,
      run_folder: folder,
      is_named: Boolean(path),
      expect,
      earlier: attempts.earlier,
      is_survey: isSurvey,
      trial: isHook ? undefined : settings.trial,
    };
    let started;
    // There is no answer while another worker is using the cassette.
    while (!started) started = await ask(this.#address, "tests/start", test);
    this.mode = started.mode;
    if (started.last_attempt) attempts.failLast(started.last_attempt);
    const dummies = Object.entries(started.environment).filter(([name]) => !environment[name]);
    this.#restoreVariables = setVariables(environment, Object.fromEntries(dummies));
  }

  /** Finish with no saving. Return whether any call had been made. */
  async discard() {
    return (await this.finish("skipped")).madeCalls;
  }

  /**
   * @param {Ending} ending
   * @returns {Promise<Result>}
   */
  async finish(ending) {
    this.#restoreVariables();
    const answer = await ask(this.#address, "tests/finish", { ending });
    const { notes, again, went_live: wentLive, was_saved: wasSaved, made_calls: madeCalls } = answer;
    const result = { notes, again, wentLive, wasSaved, madeCalls };
    if (!answer.problem) return result;
    const { text, advice, causes, remedy, excuses } = answer.problem;
    const problem = `${text.replace(/^wiretape: /, "")}\n\n${advice}`.trimEnd();
    // It is told though the test has failed, since the runner may take that failure as expected.
    const mayRetry = ending === "failed" && excuses.includes("failure");
    return { ...result, problem, causes, remedy, mayRetry };
  }
}

exports.Cassette = Cassette;
