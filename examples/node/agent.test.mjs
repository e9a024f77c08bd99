import assert from "node:assert/strict";
import { rate } from "./agent.mjs";
import { cassetteTest } from "./cassette.mjs";

cassetteTest("an outage is urgent", async () => {
  assert.equal(await rate("Checkout is down."), "P0");
});

cassetteTest("a typo can wait", async () => {
  assert.equal(await rate("The footer has a typo."), "P3");
});
