import assert from "node:assert/strict";
import { test } from "node:test";

async function control(endpoint, body) {
  const { WIRETAPE_URL, WIRETAPE_TOKEN } = process.env;
  assert.ok(WIRETAPE_URL, "run this as: wiretape serve control --root cassettes -- node --test");
  const response = await fetch(`${WIRETAPE_URL}/_wiretape/${endpoint}`, {
    method: "POST",
    headers: { authorization: `Bearer ${WIRETAPE_TOKEN}` },
    body: JSON.stringify(body),
  });
  const answer = await response.json();
  assert.ok(response.ok, answer.message);
  return answer;
}

/** A test with a cassette of its own, named after it. $CASSETTE_MODE is `replay` unless set. */
export function cassetteTest(name, body) {
  test(name, async (t) => {
    const path = `${name.replaceAll(/\W+/g, "-")}.jsonl`;
    await control("cassettes/start", { path, mode: process.env.CASSETTE_MODE ?? "replay" });
    const errors = [];
    try {
      await body(t);
    } catch (error) {
      errors.push(error);
    }
    const report = await control("cassettes/finish", { discard: errors.length > 0 });
    // The verdict comes first, as a mismatch is the likely cause of any other failure.
    assert.ok(["match", "recorded"].includes(report.verdict), report.text);
    if (errors.length) throw errors[0];
  });
}
