import assert from "node:assert/strict";
import { test } from "node:test";
import { makeProject } from "./project.mjs";

const project = await makeProject("jest", "tarball");

test("two workers record", async () => {
  (await project.live("once", ["--maxWorkers=2"])).expect(0, "7 passed");
  assert.deepEqual(project.cassettes(), [
    "fetch.test",
    "fetch.test/retried.drifts-once.jsonl",
    "fetch.test/swallows-errors.jsonl",
    "fetch.test/uses-http.jsonl",
    "named.jsonl",
  ]);
});

test("one process replays with no key, and lists an unused cassette", async () => {
  project.write("cassettes/fetch.test/renamed.jsonl", "");
  const unused = "no test uses: 1\n  cassettes/fetch.test/renamed.jsonl";
  (await project.offline(["--runInBand"])).expect(0, "7 passed", unused);
});

test("nothing absorbs a drift", async () => {
  project.edit("fetch.test.js", "/swallowing", "/changed");
  (await project.offline(["--runInBand"], { DRIFT: "1" })).expect(
    1,
    "● swallows errors",
    "● is expected to fail",
    "● is concurrent",
    "● retried › drifts once",
    "This is from attempt 1 of 2.",
    "4 failed, 3 passed",
    /no cassette was in use\n +GET .*\/after-all/,
  );
});

test("neither an expected failure nor process.exit(0) hides a call that is left out", async () => {
  project.write(
    "leaving.test.js",
    `const { WAY, TOOL_API } = process.env;
     (WAY === "failing" ? test.failing : test)("leaves", async () => {
       await fetch(TOOL_API + "/a");
       if (WAY === "exit") process.exit(0);
       if (WAY) throw new Error("as expected");
       await fetch(TOOL_API + "/b");
     });`,
  );
  (await project.live("once", ["leaving"])).expect(0);
  (await project.offline(["leaving"], { WAY: "failing" })).expect(1, "missing  step 2");
  (await project.offline(["leaving"], { WAY: "exit" })).expect(1, "ended the process");
});
