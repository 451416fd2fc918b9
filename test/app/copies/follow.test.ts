import { describe, expect, test, vi } from "vitest";
import { ogg } from "../../support/lab.js";
import { CopyLab } from "./copy-lab.js";

vi.mock("../../../src/targets/copies/open-copy.js");

const insert = (pos: number, after: object) => ogg("I", pos, { after });

describe("a copy", () => {
  test("is filled once, and then gets each plan's net rows", async () => {
    const lab = new CopyLab();
    await lab.load(insert(1, { ID: 1, NAME: "lamp", PRICE: 1.5 }), insert(2, { ID: 2, NAME: "desk", PRICE: 20 }));
    expect(lab.takeWrites()).toEqual(["refill"]);
    await lab.load(ogg("U", 3, { after: { ID: 1, PRICE: 2.5 } }), ogg("D", 4, { before: { ID: 2 } }));
    expect(lab.copy.writes).toMatchObject([{ kind: "merge", rowCount: 2, partialColumns: ["NAME"] }]);
    expect(lab.copy.rows("shop.item")).toMatchObject([{ ID: "1", NAME: "lamp", PRICE: "2.5" }]);
    await lab.expectEqual();
    expect(lab.foldedFiles()).toEqual([]);
  });
});
