import { expect, test } from "vitest";
import { afterLastRow, afterSweep, type LoadState, phaseOf } from "../../../src/pipeline/stage/load-state.js";

const START: LoadState = { from: "database", step: "rows", replaces: false, rows: 0 };
const watch = { batch: 3, until: 0 };

test.each([
  [{}, "reading"],
  [{ rows: 7, mark: ["7"], mayHaveGap: true, watch }, "reading"],
  [{ replaces: true, mayHaveGap: false, watch }, "replacing"],
  [{ step: "sweep", replaces: true, mayHaveGap: true, watch }, "sweeping"],
  [{ step: "done", mayHaveGap: true, watch }, "awaiting-stream"],
  [{ step: "done", mayHaveGap: true }, "awaiting-stream"],
  [{ step: "done", mayHaveGap: false, watch }, "watching-keys"],
  [{ step: "done", replaces: true, mayHaveGap: false }, "loaded"],
  [{ step: "done", from: "0f3a", asOf: "42" }, "loaded"],
] as [Partial<LoadState>, string][])("a checkpoint of stage format 1 with %j is %s", (stored, phase) => {
  expect(phaseOf({ ...START, ...stored })).toBe(phase);
});

test("only a load that replaces a table sweeps it", () => {
  expect(phaseOf(afterLastRow(START))).toBe("loaded");
  const sweeping = afterLastRow({ ...START, replaces: true, watch });
  expect(phaseOf(sweeping)).toBe("sweeping");
  expect(phaseOf(afterSweep(sweeping))).toBe("watching-keys");
});
