import fc from "fast-check";
import { test, vi } from "vitest";
import { search } from "../support/size.js";
import { deliverAndCompare, deliveries, settingsFor } from "./delivery.js";
import { inMemory } from "./in-memory.js";
import { histories } from "./source-model.js";

// A history has too few records for a pattern to be made, so here one is made from the first.
vi.mock("../../src/model/values/learner.js", async (original) =>
  (await import("../support/quick-learner.js")).withQuickLearner(original),
);

test("records that are read by learned patterns give the source's table too", { timeout: 600_000 }, async () => {
  const table = "bronze.shop.item";
  const property = fc.asyncProperty(histories, deliveries, async (history, delivery) => {
    await deliverAndCompare(await inMemory(settingsFor(history, delivery, table)), table, history, delivery);
  });
  await fc.assert(property, search(40, 500, 20260302));
});
