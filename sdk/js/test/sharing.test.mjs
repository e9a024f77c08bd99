import assert from "node:assert/strict";
import { test } from "node:test";
import { makeProject } from "./project.mjs";

const project = await makeProject("node-test", "folder");
const FILES = ["a.test.js", "b.test.js"];

/** Write a file whose one test looks something up, with the cassette that all of them name. */
function writeTest(name, path) {
  project.write(
    name,
    `import { test } from "node:test";
     import { useCassette } from "wiretape";
     import { lookUp } from "./agent.js";
     test("looks up", async () => {
       await useCassette({ path: "shared.jsonl" });
       await lookUp("${path}");
     });`,
  );
}

test("tests that name one cassette record it once, and none overwrites another's", async () => {
  FILES.forEach((name) => writeTest(name, "/same"));
  (await project.live("rewrite", FILES)).expect(0, "recorded: 1 cassette");
  assert.deepEqual(project.standIn.requests, ["/same"]);
  writeTest("b.test.js", "/other");
  (await project.live("rewrite", FILES)).expect(1, ".test.js > looks up shares this cassette");
});
