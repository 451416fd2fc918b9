import { describe, expect, test } from "vitest";
import { Lab, ogg } from "../../support/lab.js";

/** An insert whose V is this JSON text, untouched by JavaScript's numbers. */
const insert = (id: number, json: string) =>
  JSON.stringify(ogg("I", id, { after: { ID: id, V: "@" } })).replace('"@"', () => json);

async function typeAndValues(lab: Lab) {
  const { columns } = await lab.use(async (stagemerge) =>
    (await stagemerge.withEngine()).engine.describe("bronze.shop.item"),
  );
  return [columns.find(({ name }) => name === "V").type, ...(await lab.rows()).map(({ V }) => V)];
}

describe("inferred types", () => {
  test.each([
    [["1", "9223372036854775807"], "bigint", ["1", "9223372036854775807"]],
    [["9223372036854775807", "9223372036854775808"], "decimal(38,0)", ["9223372036854775807", "9223372036854775808"]],
    [["1", "0.5"], "decimal(38,10)", ["1", "0.5"]],
    [["0.5", "1E+30"], "decimal(38,7)", ["0.5", "1000000000000000000000000000000"]],
    [["0", "1e-38"], "decimal(38,38)", ["0", "0.00000000000000000000000000000000000001"]],
    [["7", '"8"'], "bigint", ["7", "8"]],
    [['"a"', "10.50", "true"], "string", ["a", "10.50", "true"]],
    [["null", "true"], "boolean", [null, "true"]],
    [['{"a": [1.10, null]}'], "string", ['{"a":[1.10,null]}']],
    [['"2026-03-01 09:00:00"'], "string", ["2026-03-01 09:00:00"]],
  ])("%j become %s, in one batch or several", async (values, type, cells) => {
    const [together, apart] = [new Lab(), new Lab()];
    await together.load(...values.map((json, index) => insert(index + 1, json)));
    for (const [index, json] of values.entries()) await apart.load(insert(index + 1, json));
    expect(await typeAndValues(together)).toEqual([type, ...cells]);
    expect(await typeAndValues(apart)).toEqual([type, ...cells]);
  });

  test.each(['"007"', '""', "true", "1e-39"])("%s in a number column holds the table", async (json) => {
    const lab = new Lab();
    await lab.load(insert(1, "7"));
    const { errors } = await lab.tryLoad(insert(2, json));
    expect(errors[0].message).toMatch(/bronze\.shop\.item is held: column V is bigint.*2\.jsonl:1, position 2/);
    expect(errors[0].fix).toContain("`types`");
    expect(await lab.rows()).toEqual([{ ID: "1", V: "7" }]);
  });

  test("a key that widens still finds its old rows, also in a late key change", async () => {
    const lab = new Lab();
    await lab.load(ogg("I", 1, { after: { ID: 1, V: "a", DOC: "d" } }));
    await lab.load(ogg("U", 3, { before: { ID: 1 }, after: { ID: 1.5 } }));
    await lab.load(ogg("U", 2, { after: { ID: "1.0", V: "late" } }));
    expect(await lab.rows()).toEqual([{ ID: "1.5", V: "late", DOC: "d" }]);
  });
});

describe("declared types", () => {
  test("text that was merged becomes a timestamp, from the kept batches", async () => {
    const lab = new Lab({ timeZone: "Europe/Berlin" });
    await lab.load(insert(1, '"2026-07-01:12:00:00"'));
    lab.settings.map = [{ types: { v: "timestamp" } }];
    await lab.load(insert(2, '"2026-01-01 12:00:00"'));
    expect(await typeAndValues(lab)).toEqual([
      "timestamp",
      "2026-07-01T10:00:00.000000Z",
      "2026-01-01T11:00:00.000000Z",
    ]);
  });

  test("a narrower type that an old value does not fit changes nothing", async () => {
    const lab = new Lab();
    await lab.load(insert(1, "1.234"));
    lab.settings.map = [{ types: { V: "decimal(5,2)" } }];
    const { errors } = await lab.tryLoad(insert(2, "1.5"));
    expect(errors[0].message).toContain("1.234");
    expect(await typeAndValues(lab)).toEqual(["decimal(38,10)", "1.234"]);
  });

  test("digits below a microsecond hold the table until the user chooses", async () => {
    const lab = new Lab({ map: [{ types: { V: "timestamp" } }] });
    expect((await lab.tryLoad(insert(1, '"2026-03-01 09:00:00.123456789"'))).errors[0].fix).toContain(
      "timestamp(truncate)",
    );
    lab.settings.map = [{ types: { V: "timestamp(truncate)" } }];
    await lab.load();
    expect(await lab.rows()).toEqual([{ ID: "1", V: "2026-03-01T09:00:00.123456Z" }]);
  });
});

describe("a table that the user created", () => {
  const create = (lab: Lab, columns: Record<string, string>) =>
    lab.use(async (stagemerge) => {
      const { engine } = await stagemerge.withEngine();
      await engine.create("bronze.shop.item", Object.entries(columns).map(([name, type]) => ({ name, type })) as never);
    });

  test("keeps its names and types, and holds a value that they would change", async () => {
    const lab = new Lab();
    await create(lab, { id: "int", v: "decimal(5,2)", made: "timestamp", unit_price: "double", extra: "string" });
    await lab.load(ogg("I", 1, { after: { ID: 1, V: 1.5, MADE: "2026-03-01:09:00:00", "Unit Price": 0.1 } }));
    const row = { id: "1", v: "1.5", made: "2026-03-01T09:00:00.000000Z", unit_price: "0.1", extra: null };
    expect(await lab.rows()).toEqual([row]);
    expect((await lab.tryLoad(insert(2, "1.239"))).errors[0].message).toContain("column V is decimal(5,2)");
    expect(await lab.rows()).toEqual([row]);
  });
});

test("a source column with one of our names gets another", async () => {
  const lab = new Lab();
  await lab.load(ogg("I", 1, { after: { ID: 1, _CDC_OP: "theirs", É: "upper", é: "lower", "": "nameless" } }));
  expect(await lab.rows("bronze.shop.item", ["_cdc_op"])).toEqual([
    { ID: "1", _CDC_OP_2: "theirs", É: "upper", é_2: "lower", _: "nameless", _cdc_op: "I" },
  ]);
});
