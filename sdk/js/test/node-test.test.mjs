// node:test is the quickest runner to start, so what all runners share is tested here too.
import assert from "node:assert/strict";
import { test } from "node:test";
import { makeProject } from "./project.mjs";

const project = await makeProject("node-test", "folder");
const AGENT = ["agent.test.js"];
const ASKS = "cassettes/agent.test/agent.asks.jsonl";

test("it records, with what the helper reports", async () => {
  (await project.live("once")).expect(0, "recorded: 7 cassettes");
  assert.match(
    project.read("cassettes/agent.test/agent.asks-and-looks-up.jsonl"),
    /subtest.*\/after/s,
  );
  const lines = project
    .read("cassettes/helper.test/reports.jsonl")
    .trim()
    .split("\n")
    .map(JSON.parse);
  const kinds = lines.filter((line) => line.type === "event").map((line) => line.kind);
  assert.deepEqual(kinds, ["span", "state", "outcome"]);
});

test("it replays with no key, and holds a test to its contract", async () => {
  project.edit("contract.toml", "search", "book");
  (await project.offline()).expect(1, "# pass 7", /not ok \d - reports/, "FAILED: 1 difference in 1 test");
  project.edit("contract.toml", "book", "search");
});

test("a swallowed drift, a changed tool argument and a wrong outcome each fail their test", async () => {
  project.edit("agent.js", "Be brief.", "Be thorough.");
  const more = { SECOND: "3", WIRETAPE_RESULTS: "verdicts", WIRETAPE_KEEP_GOING: "true" };
  const { output } = (await project.offline([], more)).expect(
    1,
    "not ok 1 - asks",
    "only the verdicts of tool results were compared, in",
    /\nok \d - makes no call/,
    /not ok \d - tools give the same on replay/,
    /not ok \d - reports/,
    "$.arg2",
  );
  const reportOf = (name) => output.split(/not ok \d - /).find((each) => each.startsWith(name));
  assert.match(reportOf("asks\n"), /MODE=accept/);
  assert.match(reportOf("asks\n"), /1 of 1 recorded call served/);
  assert.doesNotMatch(reportOf("tools give the same"), /MODE=accept/);
});

test("a recording is not saved if its test failed, skipped itself or ran beside another", async () => {
  const before = project.read(ASKS);
  project.write(
    "agent.test.js",
    `import { describe, test } from "node:test";
     import { outcome, useCassette } from "wiretape";
     import { lookUp } from "./agent.js";
     await lookUp("/on-import");
     describe("agent", () => test("asks", () => {}));
     test("fails", () => lookUp("/a").then(() => Promise.reject(new Error("no"))));
     test("skips", (context) => lookUp("/b").then(() => context.skip()));
     test("is late", () => lookUp("/c").then(() => useCassette({ order: "any" })).catch(() => {}));
     test("ends wrong", async () => {
       await useCassette({ expect: { ok: true } });
       await lookUp("/d").then(() => outcome({ ok: false }));
     });
     test("leaves the root", async () => {
       await useCassette({ path: "../elsewhere.jsonl" }).catch(() => {});
     });
     describe("together", { concurrency: 2 }, () => {
       test("one", () => lookUp("/one"));
       test("two", () => lookUp("/two"));
     });`,
  );
  const cassettes = project.cassettes();
  (await project.live("all", AGENT, { WIRETAPE_OUTSIDE: "pass" })).expect(
    1,
    "The test made no call. If that is intended, delete its cassette",
    "useCassette must come before the test's first call",
    /not ok \d - ends wrong/,
    "the root for cassettes",
    "not ok 2 - two",
    /live calls outside any cassette: 1\n.*\/on-import/,
    "cassettes that no test uses: 4",
  );
  assert.deepEqual(project.cassettes(), cassettes);
  assert.equal(project.read(ASKS), before);
});

test("a missing program, another version of it, or a wrong setting, gets one message", async () => {
  const cure = "uv tool install --force .";
  (await project.offline([], { WIRETAPE_PROGRAM: "./absent" })).expect(
    2,
    "no program `./absent`",
    cure,
  );
  project.write("other", "#!/bin/sh\necho 'needs version 9 of the control API' >&2; exit 2", 0o755);
  (await project.offline([], { WIRETAPE_PROGRAM: "./other" })).expect(2, "package differ", cure);
  (await project.offline([], { WIRETAPE_RECORD_MODE: "new" })).expect(
    2,
    'is "new"; use none, once',
  );
});

test("no skip, todo or process.exit(0) hides a call that is left out", async () => {
  project.write(
    "leaving.test.js",
    `import { test } from "node:test";
     const { DRIFT, TOOL_API } = process.env;
     const leaves = (way) => async (context) => {
       await fetch(TOOL_API + "/a");
       await (DRIFT ? way(context) : fetch(TOOL_API + "/b"));
     };
     test("skips", leaves((context) => context.skip()));
     test("is to do", { todo: true }, leaves(() => Promise.reject(new Error("as expected"))));
     test("exits", leaves(() => process.exit(0)));`,
  );
  (await project.live("once", ["leaving.test.js"])).expect(0);
  (await project.offline(["leaving.test.js"], { DRIFT: "1" })).expect(1, /FAILED: .* in 3 tests/);
});
