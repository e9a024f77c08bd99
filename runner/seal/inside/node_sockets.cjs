// Brings a Node program's connections and look-ups to wiretape, where the kernel cannot.
//
// Every client of Node's ends in `Socket.connect`: fetch, undici, http, http2 and each database
// driver. `proxy/entry/catcher.py` answers.
"use strict";

const dns = require("node:dns");
const { syncBuiltinESMExports } = require("node:module");
const net = require("node:net");
const { constants } = require("node:os");
const path = require("node:path");
const { promisify } = require("node:util");

// Taken at once, because libraries that mock the network replace them later.
const { Socket } = net;
const { connect } = Socket.prototype;

/** @type {{port: number, token: string} | undefined} */
let run;
/** The open sockets that lead to a door of `run`. */
const caught = new Set();

function ask(endpoint, fields) {
  const body = JSON.stringify(fields);
  const head =
    `POST /_wiretape/seal/${endpoint} HTTP/1.0\r\nHost: 127.0.0.1:${run.port}\r\n` +
    `Authorization: Bearer ${run.token}\r\nContent-Length: ${Buffer.byteLength(body)}\r\n\r\n`;
  return new Promise((resolve, reject) => {
    const link = connect.call(new Socket(), { host: "127.0.0.1", port: run.port });
    let reply = "";
    link.setEncoding("utf8").on("data", (text) => (reply += text));
    link.on("error", () => {}); // It closes next.
    link.on("close", () => {
      if (/^HTTP\/1\.[01] 200/.test(reply)) resolve(JSON.parse(reply.split("\r\n\r\n")[1]));
      else reject(systemError("ECONNREFUSED", "connect", "(the run's wiretape does not answer)"));
    });
    link.write(head + body);
  });
}

function systemError(code, syscall, where, fields) {
  const errno = -(constants.errno[code] ?? 3008);
  return Object.assign(new Error(`${syscall} ${code} ${where}`), { errno, code, syscall }, fields);
}

// Return the options and the listener, from any of the ways in which `connect` takes them.
function readArguments(given) {
  const [first, second] = Array.isArray(given[0]) ? given[0] : given;
  const listener = given.flat().find((each) => typeof each === "function");
  if (first && typeof first === "object") return [first, listener];
  return [{ port: first, host: typeof second === "string" ? second : undefined }, listener];
}

function connectThroughWiretape(...given) {
  const [options, listener] = readArguments(given);
  const [host, port] = [options.host || "localhost", Number(options.port)];
  const isTcp = !options.path && Number.isInteger(port) && port > 0 && port < 65536;
  if (!isTcp || (host === "127.0.0.1" && port === run.port)) return connect.apply(this, given);

  if (this.destroyed) this._undestroy();
  if (listener) this.once("connect", listener);
  this.connecting = true; // What is written meanwhile then waits.
  const go = ({ way, port: door }) => {
    if (this.destroyed) return;
    if (way === "refused") {
      const address = host === "localhost" ? "127.0.0.1" : host;
      throw systemError("ECONNREFUSED", "connect", `${address}:${port}`, { address, port });
    }
    if (way === "caught") caught.add(this.once("close", () => caught.delete(this)));
    const toDoor = { host: "127.0.0.1", port: door, family: 4, localAddress: undefined };
    connect.call(this, way === "direct" ? options : { ...options, ...toDoor });
  };
  ask("connect", { host, port, process: path.basename(process.execPath), pid: process.pid })
    .then(go)
    .catch((error) => this.destroy(error));
  return this;
}

async function lookUp(hostname, options) {
  const wanted = { IPv4: 4, IPv6: 6 }[options?.family] ?? options?.family ?? options;
  const { addresses } = await ask("lookup", { name: hostname });
  const found = addresses
    .map((address) => ({ address, family: net.isIP(address) }))
    .filter(({ family }) => (wanted === 4 || wanted === 6 ? family === wanted : true));
  if (!found.length) throw systemError("ENOTFOUND", "getaddrinfo", hostname, { hostname });
  return options?.all ? found : found[0];
}

function coverLookups() {
  const isName = (host) => host && typeof host === "string" && host !== "localhost" && !net.isIP(host);
  const [withCallback, withPromise] = [dns.lookup, dns.promises.lookup];
  dns.promises.lookup = (host, options) => (isName(host) ? lookUp : withPromise)(host, options);
  dns.lookup = function lookup(host, ...rest) {
    const done = rest.at(-1);
    if (!isName(host) || typeof done !== "function") return withCallback(host, ...rest);
    const options = rest.length > 1 ? rest[0] : undefined;
    lookUp(host, options).then(
      (found) => (options?.all ? done(null, found) : done(null, found.address, found.family)),
      done,
    );
    return {};
  };
  dns.lookup[promisify.custom] = dns.promises.lookup;
  syncBuiltinESMExports();
}

// `dns.resolve` and its kin send their own queries, each through a channel of c-ares.
function coverQueries() {
  const channel = Object.getPrototypeOf(new dns.Resolver()._handle);
  const uses = new WeakMap();
  async function pointAtWiretape(handle) {
    const use = uses.get(handle) ?? { server: handle.getServers()[0]?.[0] ?? "127.0.0.1" };
    uses.set(handle, use);
    const { port } = await ask("resolver", { server: use.server });
    const [[, current] = []] = handle.getServers();
    if (current !== port && handle.setServers([[4, "127.0.0.1", port]])) throw new Error("busy");
  }
  for (const name of Object.getOwnPropertyNames(channel)) {
    if (!/^query|^getHostByAddr$/.test(name)) continue;
    const send = channel[name];
    channel[name] = function (request, host) {
      pointAtWiretape(this)
        .then(() => send.call(this, request, host), () => "ECONNREFUSED")
        .then((error) => error && request.oncomplete(error));
      return 0;
    };
  }
}

// Send this thread's connections to the port that `variables` name.
exports.cover = function (variables) {
  if (!run) {
    Socket.prototype.connect = connectThroughWiretape;
    coverLookups();
    if (variables.WIRETAPE_INSIDE === "1") coverQueries();
  }
  const port = Number(new URL(variables.WIRETAPE_URL).port);
  // A pool would send the next test file's calls to the port of the last.
  if (port !== run?.port) caught.forEach((socket) => socket.destroy());
  run = { port, token: variables.WIRETAPE_TOKEN };
};

// Tell wiretape of something that may connect unseen.
exports.reportUnwatched = (what) => ask("unwatched", { what }).catch(() => {});

// A name that is no file keeps this out of reports of coverage.
//# sourceURL=wiretape:node_sockets.cjs
