// Loaded into each Node process of a run, through NODE_OPTIONS.
//
// The npm package loads this file too, and calls `joinLate`.
"use strict";

const fs = require("node:fs");

const alreadyDone = new Set();
let env = process.env;

function once(change) {
  if (alreadyDone.has(change)) return;
  alreadyDone.add(change);
  change();
}

// Node reads NODE_EXTRA_CA_CERTS only as it starts, and not for a client that names its own roots.
function trustProxy(isLate) {
  const tls = require("node:tls");
  const create = tls.createSecureContext;
  const file = env.WIRETAPE_ROOTS;
  let roots;
  tls.createSecureContext = (options) => {
    if (!options?.ca && !isLate) return create(options);
    roots ??= fs.readFileSync(file, "utf8");
    const authority = /^[^]*?-----END CERTIFICATE-----/.exec(roots)[0];
    return create({ ...options, ca: options?.ca ? [options.ca, authority].flat() : roots });
  };
}

const trustProxyLate = () => trustProxy(true);

// `new AzureOpenAI()` prefers OPENAI_BASE_URL to its own endpoint, so it must not see wiretape's.
function hideOpenAiRouteFromAzure() {
  const real = process.env;
  const isOurs = (value) => value === `${env.WIRETAPE_URL}/openai/v1`;
  const isAzureAsking = () => /\bnew \w*AzureOpenAI\d* /.test(new Error().stack);
  const view = new Proxy(real, {
    get(_, name) {
      if (name === "OPENAI_BASE_URL" && isOurs(real[name]) && isAzureAsking()) return undefined;
      return real[name];
    },
    set: (_, name, value) => Reflect.set(real, name, value),
  });
  process.env = view;
  const clone = globalThis.structuredClone; // It refuses a Proxy.
  if (clone) globalThis.structuredClone = (value, how) => clone(value === view ? real : value, how);
}

// Send the calls of a process that is already running to the port that `variables` name.
exports.joinLate = function (variables) {
  env = variables;
  require("./node_sockets.cjs").cover(variables);
  if (variables.WIRETAPE_SEAL) require("./node_children.cjs").seal(variables);
  once(trustProxyLate);
  if (env.WIRETAPE_AZURE_APART) once(hideOpenAiRouteFromAzure);
};

if (env.WIRETAPE_URL) {
  env = { ...env };
  if (env.WIRETAPE_TIMERS) require("./node_timers.cjs").show(env.WIRETAPE_TIMERS);
  if (env.WIRETAPE_INSIDE) require("./node_sockets.cjs").cover(env);
  // A test's thread starts processes as the test itself does.
  if (env.WIRETAPE_INSIDE && env.WIRETAPE_SEAL && !require("node:worker_threads").isMainThread) {
    require("./node_children.cjs").seal(env);
    once(trustProxyLate);
  } else if (env.WIRETAPE_ROOTS) {
    trustProxy(false);
  }
  if (env.WIRETAPE_AZURE_APART) once(hideOpenAiRouteFromAzure);
}

// A name that is no file keeps this out of reports of coverage.
//# sourceURL=wiretape:node_preload.cjs
