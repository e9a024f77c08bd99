import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import * as wiretape from "wiretape";
import { Attempts } from "../src/attempts.js";
import { asJson } from "../src/json.js";
import { cassetteOfTest } from "../src/paths.js";
import { readSettings } from "../src/settings.js";
import { summarise } from "../src/summary.js";

test("outside wiretape the helper only runs what it is given", async () => {
  const map = new Map();
  assert.equal(await wiretape.tool("same", (value) => value)(map), map);
  assert.equal(await wiretape.span("work", () => 7), 7);
  await wiretape.state("plan", map);
  await wiretape.outcome(map);
  await assert.rejects(wiretape.useCassette(), /its calls would go live/);
});

test("tests with different titles never share a cassette, in any letter case", () => {
  const long = "x".repeat(300);
  const titles = [
    ["a b"],
    ["a-b"],
    ["A b"],
    ["a", "b"],
    ["a.b"],
    ["../a b"],
    [""],
    ["test"],
    ["제주"],
    ["부산"],
  ];
  const paths = [...titles, [long], [`${long}y`]].map((each) =>
    cassetteOfTest("/p/t.test.js", each, 1),
  );
  assert.equal(new Set(paths.map((each) => each.toLowerCase())).size, paths.length);
  for (const each of paths) assert.match(each, /^\/p\/cassettes\/t\.test\/[\w.-]{1,130}\.jsonl$/);
});

test("values that JSON would make equal are refused", () => {
  const circle = {};
  circle.self = circle;
  for (const value of [
    NaN,
    [Infinity],
    { a: new Map() },
    { a() {} },
    1n,
    /a/,
    new Error("a"),
    circle,
  ]) {
    assert.throws(() => asJson(value, "the value"), wiretape.NotJSONError);
  }
});

test("a variable wins over a setting, and a wrong one is named", () => {
  assert.equal(
    readSettings({ recordMode: "once" }, { WIRETAPE_RECORD_MODE: "NONE" }).mode,
    "replay",
  );
  assert.equal(readSettings({ recordMode: "once" }, { WIRETAPE_RECORD_MODE: "" }).mode, "once");
  assert.equal(readSettings({ recordMode: "stale" }, {}).mode, "refresh");
  assert.throws(() => readSettings({ mode: "once" }, {}), /no setting `mode`/);
  assert.throws(() => readSettings({}, { WIRETAPE_TIMEOUT: "soon" }), /WIRETAPE_TIMEOUT/);
});

test("a retry does not undo a failure with live calls", () => {
  const attempts = new Attempts();
  assert.equal(attempts.add({ wentLive: true }, "failed").problem, undefined);
  assert.deepEqual(attempts.earlier, [
    { ending: "failed", has_problem: false, went_live: true, was_saved: false },
  ]);
  attempts.failLast("it failed after live calls");
  assert.match(attempts.add({}, "passed").problem, /after live calls.*attempt 1 of 2/s);
});

test("the summary spells out control characters", () => {
  const files = [{ file: "/absent/t.js", results: { t: { problem: "no" } }, cassettes: [] }];
  const sumUp = () => ({ sections: [{ title: "no summary", lines: ["\x1b[2J"] }] });
  const { text, hasFailed } = summarise("/absent", files, "", sumUp);
  assert.deepEqual([text.includes("\\u001b[2J"), hasFailed], [true, true]);
});

test("the package needs no other, and its lock file names no registry", () => {
  const read = (name) => fs.readFileSync(new URL(`../${name}`, import.meta.url), "utf8");
  assert.doesNotMatch(read("package.json"), /"(d|peerD|optionalD)ependencies"/);
  assert.doesNotMatch(read("package-lock.json"), /"resolved"/);
});
