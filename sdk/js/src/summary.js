// Has the program sum up the run, and lays that out as the lines that follow all tests.
"use strict";

const { spawnSync } = require("node:child_process");
const path = require("node:path");
const { unusedCassettes } = require("./paths.js");
const { FLAGS } = require("./settings.js");

/** @typedef {{title: string, lines: string[]}} Section */

/**
 * @param {string} root
 * @param {import("./notes.js").Notes[]} files
 * @param {string} outsideLog
 * @param {(run: object) => {sections: Section[], differences?: Section, last_line?: string, exit_code?: number}} sumUp
 * @param {object} [trial] What the program needs to sum up a trial of models.
 */
function summarise(root, files, outsideLog, sumUp, trial) {
  const notes = [];
  const failures = [];
  for (const { file, results } of files) {
    for (const [test, result] of Object.entries(results)) {
      notes.push(...(result.notes ?? []));
      if (result.problem) failures.push(failedTest(`${path.relative(root, file)} > ${test}`, result));
    }
  }
  const logged = outsideLog.split("\n").slice(0, -1);
  const outside = logged.map((line) => JSON.parse(line)).map(([kind, call]) => [kind, "", call]);
  const run = { flags: FLAGS, notes, failures, outside, ...trial };
  const hasNews = trial || notes.length || failures.length || outside.length;
  const told = hasNews ? sumUp(run) : { sections: [] };

  const unused = unusedCassettes(files).map((each) => path.relative(root, each));
  const sections = [{ title: `cassettes that no test uses: ${unused.length}`, lines: unused }];
  sections.push(...told.sections);
  const { differences, last_line: lastLine } = told;
  if (differences) sections.push({ ...differences, title: `FAILED: ${differences.title}` });
  const lines = [...sections.flatMap(linesOf), ...(lastLine ? ["", lastLine] : [])];
  return {
    text: lines.map((line) => `${printable(line)}\n`).join(""),
    hasFailed: failures.length > 0 || outside.some(([kind]) => kind === "refused"),
    exitCode: trial ? (told.exit_code ?? 2) : 0,
  };
}

/**
 * @param {string} program
 * @param {{cwd: string, env: NodeJS.ProcessEnv}} where
 * @param {object} run
 */
function askForSummary(program, where, run) {
  const input = JSON.stringify(run);
  const asked = spawnSync(program, ["summary"], { ...where, input, maxBuffer: Infinity });
  if (asked.status === 0) return JSON.parse(String(asked.stdout));
  return { sections: [{ title: "no summary", lines: `${asked.error ?? asked.stderr}`.split("\n") }] };
}

/**
 * A problem with no difference behind it is its own cause.
 * @param {string} name
 * @param {import("./cassette.js").Result} result
 */
function failedTest(name, { attempts, causes = {}, remedy, problem = "" }) {
  const [headline] = problem.split("\n");
  return {
    name: attempts ? `${name} (${attempts})` : name,
    causes: Object.keys(causes).length ? causes : { [headline]: `  ${headline}` },
    remedy,
  };
}

/** @param {Section} section */
function linesOf({ title, lines }) {
  return lines.length ? ["", `wiretape: ${title}`, ...lines.map((line) => line && `  ${line}`)] : [];
}

/**
 * Spell out control characters, so that recorded text cannot steer the terminal.
 * @param {string} line
 */
function printable(line) {
  return line.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (character) => {
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  });
}

module.exports = { askForSummary, printable, summarise };
