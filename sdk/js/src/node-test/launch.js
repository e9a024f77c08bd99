#!/usr/bin/env node
// `wiretape-node-test [ARGUMENT...]` is `node --test [ARGUMENT...]` with a cassette for each test.
// Node's runner has no place for a step before all files, so this starts the proxy and then the runner.
"use strict";

const { spawn } = require("node:child_process");
const { once } = require("node:events");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { WiretapeError, failure } = require("../errors.js");
const { startRun } = require("../run.js");

const HOOKS = pathToFileURL(path.join(__dirname, "hooks.mjs")).href;

/** @param {string[]} args */
async function main(args) {
  if (/test-isolation[= ]none/.test(args.join(" "))) {
    throw failure("each test file needs a process of its own: leave out the isolation option");
  }
  const { run, rounds, finish } = await startRun(process.cwd(), {}, process.env);
  /** @type {import("node:child_process").ChildProcess | undefined} */
  let runner;
  let isCutOff = false;
  for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM"])) {
    process.on(signal, () => {
      isCutOff = true;
      runner?.kill(signal);
    });
  }
  try {
    for (const _ of rounds()) {
      runner = spawn(process.execPath, ["--import", HOOKS, "--test", ...args], {
        stdio: "inherit",
        env: { ...process.env, WIRETAPE_NODE_TEST_RUN: JSON.stringify(run) },
      });
      const [code] = await once(runner, "exit");
      process.exitCode ||= code ?? 1;
      if (isCutOff) break;
    }
  } finally {
    await finish({ isCutOff });
  }
}

main(process.argv.slice(2)).catch((error) => {
  if (!(error instanceof WiretapeError)) throw error;
  console.error(`wiretape: ${error.message}`);
  process.exitCode = 2;
});
