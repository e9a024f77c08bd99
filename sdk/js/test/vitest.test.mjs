import assert from "node:assert/strict";
import { test } from "node:test";
import { makeProject } from "./project.mjs";

const project = await makeProject("vitest", "folder");
const GREEN = /Test Files +5 passed/;

test("four workers record a cassette for each test that makes calls", async () => {
  (await project.live("once")).expect(0, GREEN, "wiretape: recorded: 13 cassettes");
  const cassettes = project.cassettes();
  assert.deepEqual(cassettes, [
    "ai.test",
    "ai.test/runs-a-tool-loop.jsonl",
    "ai.test/streams.jsonl",
    "fetch.test",
    "fetch.test/drifts-in-one-repeat.jsonl",
    "fetch.test/drifts-once.jsonl",
    "fetch.test/has-fake-timers.jsonl",
    "fetch.test/is-flaky-by-itself.jsonl",
    "fetch.test/starts-a-process.jsonl",
    "fetch.test/swallows-errors.jsonl",
    "hooks.test",
    "hooks.test/@index.jsonl",
    "hooks.test/uses-what-a-hook-made.jsonl",
    "openai.test",
    "openai.test/openai.answers.jsonl",
    "openai.test/openai.answers~2.jsonl",
    "openai.test/openai.streams.jsonl",
  ]);
  assert.equal(project.standIn.requests.filter((each) => each === "/repeated").length, 1);
  assert.ok(!project.read("cassettes/ai.test/streams.jsonl").includes(project.key));
});

test("they replay with no key, also in threads that share modules, and list unused cassettes", async () => {
  project.write("cassettes/ai.test/renamed.jsonl", "");
  project.write("cassettes/deleted.test/old.jsonl", "");
  const unused =
    "no test uses: 2\n  cassettes/ai.test/renamed.jsonl\n  cassettes/deleted.test/old.jsonl";
  (await project.offline(["--pool=threads", "--no-isolate"])).expect(0, GREEN, unused);
});

test("nothing absorbs a drift, also in a sandbox, and a shared cause is told once", async () => {
  project.edit("shared.js", "Be brief.", "Be thorough.");
  project.edit("fetch.test.js", "/swallowing", "/changed");
  project.write(
    "plain.test.js",
    `import { test } from "vitest";
     await fetch(process.env.TOOL_API + "/on-import");
     test.skip("is all skipped", () => {});`,
  );
  const { output } = (await project.offline(["--pool=vmThreads"], { DRIFT: "1" })).expect(
    1,
    /✓ .*runs a tool loop/,
    /✓ .*starts a process/,
    /× .*openai > streams/,
    /× .*swallows errors/,
    /× .*drifts once/,
    "fetch.test.js > drifts once (attempt 1 of 2)",
    /× .*drifts in one repeat/,
    /fetch.test.js > drifts in one repeat \(attempt 2 of \d\)/,
    /✓ .*is flaky by itself/,
    /× .*is expected to fail/,
    /FAIL .*skips itself/,
    /× .*is concurrent/,
    "run at the same time cannot make calls",
    "Record it with WIRETAPE_RECORD_MODE=once",
    /no cassette was in use\n +GET .*\/after-all/,
    /no cassette was in use\n +GET .*\/on-import/,
  );
  const summary = output.slice(output.indexOf("wiretape: FAILED"));
  assert.equal(summary.match(/thorough/g).length, 1, summary);
  assert.match(summary, /tests: ai.test.js > streams, openai.test.js > openai > answers, /);
});

test("no skip, expected failure or retry hides a call that is left out, or a new result", async () => {
  project.write(
    "leaving.test.js",
    `import { test } from "vitest";
     import { outcome } from "wiretape";
     import { lookUp } from "./shared.js";
     const { DRIFT } = process.env;
     test("skips between", async ({ skip }) => (await lookUp("/a"), DRIFT && skip(), lookUp("/b")));
     test("skips before", async ({ skip }) => (DRIFT && skip(), lookUp("/a")));
     test("fails between", { fails: Boolean(DRIFT) }, async () => {
       await lookUp("/a");
       if (DRIFT) throw new Error("as expected");
       await lookUp("/b");
     });
     test("reports", async () => (await lookUp("/a"), outcome({ drifts: Boolean(DRIFT) })));
     test("is retried", { retry: 1 }, async ({ task }) => {
       if (DRIFT && !task.result.retryCount) throw new Error(await lookUp("/other"));
       await lookUp("/a");
     });`,
  );
  (await project.live("once", ["leaving"])).expect(0);
  const between = [/FAIL .*skips between/, /× .*fails between/, /↓ .*skips before/, /× .*is retried/];
  (await project.offline(["leaving"], { DRIFT: "1" })).expect(1, ...between, /× .*reports/);
  (await project.live("failed", ["leaving"], { DRIFT: "1" })).expect(1, ...between, /✓ .*reports/);
});

test("each run of a model has its own ending", async () => {
  project.write(
    "models.test.js",
    `import { expect, test } from "vitest";
     test("asks", async () => {
       const body = JSON.stringify({ model: "old", messages: [{ role: "user", content: "hi" }] });
       const url = process.env.OPENAI_BASE_URL + "/chat/completions";
       const reply = await (await fetch(url, { method: "POST", body })).json();
       expect(reply.model).toBe("old");
     });`,
  );
  (await project.live("once", ["models"])).expect(0);
  const trial = { WIRETAPE_MODEL: "bad,old", WIRETAPE_REPEATS: "2" };
  (await project.live("none", ["models"], trial)).expect(2, /old +2 +100%/, /bad +2 of 2 .* > asks/);
});
