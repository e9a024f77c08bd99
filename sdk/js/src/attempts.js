// The attempts at one test. A runner's retries and repeats make more than one.
"use strict";

/** @typedef {import("./cassette.js").Result} Result */

class Attempts {
  /** @type {object[]} What the program needs to know of those that are over. */
  earlier = [];
  /** @type {{number: number, result: Result}[]} Those with a problem that no retry undoes. */
  #mismatches = [];
  /** @type {object[]} */
  #notes = [];

  /**
   * Keep the failure of the attempt before this one, which no retry may undo.
   * @param {string} problem
   */
  failLast(problem) {
    // `useCassette` starts the cassette of one attempt a second time.
    if (this.#mismatches.length) return;
    this.#mismatches.push({ number: this.earlier.length, result: { problem } });
  }

  /**
   * Take an attempt's result, and return that of all attempts so far.
   * @param {Result} result
   * @param {import("./cassette.js").Ending} ending
   * @returns {Result}
   */
  add(result, ending) {
    const count = this.earlier.length + 1;
    if (result.problem && !result.mayRetry) this.#mismatches.push({ number: count, result });
    this.earlier.push({
      ending,
      has_problem: this.#mismatches.length > 0,
      went_live: Boolean(result.wentLive),
      was_saved: Boolean(result.wasSaved),
    });
    this.#notes.push(...(result.notes ?? []));
    const notes = this.#notes;
    if (count === 1 || !this.#mismatches.length) return { ...result, notes };

    const numbers = this.#mismatches.map((each) => each.number).join(", ");
    const noun = this.#mismatches.length > 1 ? "attempts" : "attempt";
    const attempts = `${noun} ${numbers} of ${count}`;
    const first = this.#mismatches[0].result;
    const why = `This is from ${attempts}. A mismatch in any attempt fails the test.`;
    return { ...first, problem: `${first.problem}\n\n${why}`, attempts, notes };
  }
}

exports.Attempts = Attempts;
