import { expect, test } from "vitest";
import { insert, remove, StreamLab, update } from "./support.js";

test.each([false, true])(
  "merges every operation, keyed by the metadata; CloudEvents: %s",
  async (cloudEventsFormat) => {
    const lab = await StreamLab.start({ configuration: { cloudEventsFormat }, recordsPerMessage: 3 });
    lab.server.append(
      [
        insert(9),
        { op_type: "TRUNCATE" },
        insert(1),
        insert(2),
        { op_type: "DDL", ddl: "alter table shop.item add (kind varchar2(5) default 'x' not null)" },
        { op_type: "DDL", ddl: { objectType: "TABLE", statement: "alter table shop.item rename column kind to sort" } },
        { op_type: "UPSERT", after: { ID: 1, PRICE: "@" } },
        { op_type: "UPSERT", after: { ID: 3, NOTE: "upserted" } },
        update(3, "changed"),
        remove(2),
      ],
      (json) => json.replace('"@"', "12345678901234567890.123456789"),
    );
    await lab.read(10);
    expect(await lab.rows()).toEqual([
      { ID: "1", NOTE: "new", SORT: "x", PRICE: "12345678901234567890.123456789" },
      { ID: "3", NOTE: "changed", SORT: null, PRICE: null },
    ]);
    expect(lab.server.begins).toEqual(["earliest"]);
  },
);

test("a DDL that concerns no table is passed over, and its password is not kept", async () => {
  const lab = await StreamLab.start();
  const ddl = "alter user shop identified by secret";
  lab.server.append([insert(1), { op_type: "DDL", ddl }]);
  lab.server.append([{ op_type: "DDL", ddl: { objectName: "SHOP", statement: ddl } }], (json) =>
    json.replace('"qual_table":"SHOP.ITEM",', ""),
  );
  lab.server.append([insert(2)]);
  await lab.read(4);
  expect(await lab.rows()).toHaveLength(2);
  expect(await lab.use((stagemerge) => stagemerge.ddlReports())).toEqual([]);
});

test.each<[string, (json: string) => string | Buffer, RegExp]>([
  ["an unknown operation", (json) => json.replace("INSERT", "MERGE"), /stream shop, at \+\/.*"MERGE"/],
  ["broken JSON", (json) => json.replace('"new"', "NaN"), /stream shop, after \+\/.*not valid JSON/],
  ["bytes that are not UTF-8", (json) => Buffer.from(json.replace("new", "né"), "latin1"), /not valid UTF-8/],
  ["no position", (json) => json.replace('"pos"', '"place"'), /no "pos"/],
])("a record with %s stops the run, or is discarded alone", async (_, edit, message) => {
  const lab = await StreamLab.start();
  lab.server.append([insert(1)]);
  lab.server.append([insert(2)], edit);
  lab.server.append([insert(3)]);
  expect((await lab.failure())?.message).toMatch(message);
  expect(await lab.notes()).toEqual(["1 new"]);

  lab.settings.onBadRecord = "discard";
  expect(await lab.read(2)).toMatchObject({ staged: 1, discarded: 1 });
  lab.server.append([insert(4)]);
  expect(await lab.read(1)).toMatchObject({ staged: 1, discarded: 0 });
  expect(await lab.notes()).toEqual(["1 new", "3 new", "4 new"]);
});

test.each([
  ["text", "x".repeat(1000)],
  ["text cut before a character", "€".repeat(333)],
  ["binary", Buffer.alloc(1000).toString("base64")],
])("%s at the stream's LOB limit is a bad record until that is accepted", async (_, value) => {
  const lab = await StreamLab.start({ configuration: { encoding: { options: { maxLobSize: 1000 } } } });
  lab.server.append([insert(1, "x".repeat(990)), insert(2, value)]);
  expect(await lab.tryRead()).toMatchObject({
    staged: 1,
    errors: [{ message: expect.stringContaining("SHOP.ITEM.NOTE has the size at which the stream cuts LOBs") }],
  });
  lab.configure({ acceptCutLobs: true });
  expect(await lab.read(1)).toMatchObject({ staged: 1 });
});

test("a cut LOB does not matter in an excluded column", async () => {
  const lab = await StreamLab.start({}, { map: { excludeColumns: "NOTE" } });
  lab.server.append([insert(1, "x".repeat(64_000))]);
  expect(await lab.read(1)).toMatchObject({ staged: 1 });
});

test("a record of the size at which the stream cuts records is a bad one", async () => {
  const configuration = { maxRecordSize: 131_072, maxLobSize: 1_000_000 };
  const lab = await StreamLab.start({ configuration, recordsPerMessage: 2 });
  lab.server.append([insert(1, "x".repeat(120_000)), insert(2, "x".repeat(130_900))]);
  expect(await lab.tryRead()).toMatchObject({ staged: 1, errors: [{ fix: expect.stringContaining("maxRecordSize") }] });
});
