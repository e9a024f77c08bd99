// Shows wiretape each timer of a service's own code. `session/inbound/timers.py` reads it.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const { createHook } = require("node:async_hooks");
const { threadId } = require("node:worker_threads");

const SHORTEST = 100;

// Name the line that has set the timer, unless it is a library's.
function caller() {
  const frames = String(new Error().stack).split("\n").slice(1);
  const own = frames.find((frame) => /:\d+:\d+/.test(frame) && !/node:|node_timers/.test(frame));
  return own && !own.includes("node_modules") && /([^/(\s]+:\d+):\d+\)?$/.exec(own)?.[1];
}

exports.show = function (folder) {
  const files = new Map();
  const remove = (timer) => {
    fs.rmSync(files.get(timer), { force: true });
    files.delete(timer);
  };
  const init = (id, type, _, timer) => {
    if (type !== "Timeout" || timer._repeat || timer._idleTimeout < SHORTEST) return;
    const place = timer.hasRef() && caller();
    if (!place) return;
    const name = `${process.pid}-${threadId}-${id} ${timer._idleTimeout / 1000} ${place}`;
    try {
      fs.writeFileSync(path.join(folder, name), "");
      files.set(timer, path.join(folder, name));
    } catch {} // An error in a hook would end the process.
  };
  const tidy = () => [...files.keys()].filter((timer) => timer._destroyed).forEach(remove);
  setInterval(tidy, SHORTEST / 2).unref();
  createHook({ init }).enable();
};

// A name that is no file keeps this out of reports of coverage.
//# sourceURL=wiretape:node_timers.cjs
