// Completes the seal in a test runner's worker, which wiretape did not start.
//
// Node cannot put a seccomp filter on itself. So each process that a test starts gets one from
// `wiretape_start.py`, each thread loads the preload, and what is left over is reported.
"use strict";

const { ChildProcess } = require("node:child_process");
const dgram = require("node:dgram");
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const path = require("node:path");
const threads = require("node:worker_threads");
const { reportUnwatched } = require("./node_sockets.cjs");

// Taken at once, because tests may mock them later.
const { accessSync, statSync } = fs;

/** @type {{variables: object, port: string, socket: string | null, python: string} | undefined} */
let run;

function findProgram({ file, cwd, envPairs = [] }) {
  const variable = envPairs.findLast((pair) => pair.startsWith("PATH=")) ?? "PATH=/usr/bin:/bin";
  const folders = file.includes("/") ? [""] : variable.slice("PATH=".length).split(":");
  return folders.map((folder) => path.resolve(`${cwd ?? ""}`, folder, file)).find(isProgram);
}

function isProgram(file) {
  try {
    accessSync(file, fs.constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

function sealed(options) {
  const program = run.socket && findProgram(options);
  if (!program) return options; // If there is none, Node says so in its own way.
  const start = [run.python, "-E", "-S", path.join(__dirname, "wiretape_start.py")];
  const args = [...start, run.socket, run.port, program, ...options.args];
  return { ...options, file: run.python, args };
}

function sealProcesses() {
  const { spawn } = ChildProcess.prototype;
  ChildProcess.prototype.spawn = function (options) {
    const result = spawn.call(this, sealed(options));
    Object.assign(this, { spawnfile: options.file, spawnargs: options.args });
    return result;
  };
  const binding = process.binding("spawn_sync"); // All of the waiting kinds end here.
  const spawnAndWait = binding.spawn;
  binding.spawn = (options) => spawnAndWait(sealed(options));
}

// A thread reads NODE_OPTIONS only from an environment that it is given.
function coverThreads() {
  threads.Worker = class Worker extends threads.Worker {
    constructor(file, options = {}) {
      if (options.env === threads.SHARE_ENV) reportUnwatched("a thread that shares its variables");
      else options = { ...options, env: { ...run.variables, ...(options.env ?? process.env) } };
      super(file, options);
    }
  };
  syncBuiltinESMExports();
}

function reportUses(owner, name, describe) {
  const original = owner[name];
  owner[name] = function (...given) {
    reportUnwatched(describe(...given));
    return original.apply(this, given);
  };
}

exports.seal = function (variables) {
  const { on, socket, python } = JSON.parse(variables.WIRETAPE_SEAL);
  if (on && !run) {
    sealProcesses();
    coverThreads();
    reportUses(process, "dlopen", (_, file) => `the native addon ${path.basename(file)}`);
    reportUses(dgram.Socket.prototype, "bind", () => "UDP from a test's own process");
  }
  if (on) run = { variables, port: new URL(variables.WIRETAPE_URL).port, socket, python };
};

// A name that is no file keeps this out of reports of coverage.
//# sourceURL=wiretape:node_children.cjs
