import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { CatalogKeeper } from "../../../src/app/catalog/catalog-keeper.js";
import { Lab } from "../../support/lab.js";
import { notices, QUICK, watched } from "./support.js";

test.each([
  ["stopped", 5, []],
  ["finished", 65, [expect.stringContaining("The catalog is not up to date")]],
] as const)("a worker that has %s waits %i seconds for a slow catalog", async (how, seconds, said) => {
  const slow = { update: () => new Promise(() => {}), close: vi.fn(), expectNews() {} };
  const spy = vi.spyOn(CatalogKeeper, "of").mockReturnValue(slow as unknown as CatalogKeeper);
  onTestFinished(() => spy.mockRestore());
  const lab = new Lab({ monitor: { ...QUICK, port: "off" } });
  const { stop } = await watched(lab);
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());

  const stopping = stop(how);
  await vi.advanceTimersByTimeAsync(seconds * 1000 - 1);
  await setImmediate();
  expect(slow.close).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1);
  await stopping;
  expect(slow.close).toHaveBeenCalled();
  expect(notices(lab)).toEqual(said);
});
