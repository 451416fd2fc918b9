import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { MYSQL_SERVERS, useMysqlServer } from "../../sources/database/mysql-servers.js";
import { placesOf } from "../../support/all-values.js";
import { hasPostgres } from "../../support/postgres.js";
import { record, TABLE } from "../verify/support.js";
import { ITEM, inSmallSteps, LoadLab, usePostgres } from "./support.js";

const SHAPING = {
  where: "REGION = 'EU'",
  excludeColumns: ["REGION"],
  addColumns: { SITE: "'north'", TWICE: "PRICE * 2", OP: "OPERATION()" },
  maskColumns: { EMAIL: "hash", PRICE: "hash", SEEN: "hash" },
} as const;

const stored = (lab: LoadLab) => placesOf(["secret"], join(lab.folder, ".stagemerge"), join(lab.folder, "lake"));
const stateOf = async (lab: LoadLab) => (await lab.use((stagemerge) => stagemerge.status()))[0]?.state;

beforeEach(() => void vi.stubEnv("STAGEMERGE_MASK_KEY", "a key that nobody guesses"));
afterEach(() => void vi.unstubAllEnvs());

test("an export is filtered and masked as it is loaded, compared and repaired from", async () => {
  const lab = new LoadLab({ map: [{ ...SHAPING, keys: ["SITE", "ID"] }] });
  const header = "ID,REGION,EMAIL,PRICE,SEEN\n";
  const first = lab.file("SHOP.ITEM.csv", `${header}1,EU,secret@1,2,\n2,secret,secret@2,3,\n3,EU,secret@3,4,\n`);
  const { errors } = await lab.trySnapshot({ exports: [first] });
  expect(errors[0]?.message).toMatch(/column ID: CSV has no types/);
  Object.assign(lab.settings.map[0], { types: { ID: "bigint", PRICE: "bigint" } });
  await lab.snapshot({ exports: [first] });
  expect((await lab.rows()).map(({ SITE, ID, TWICE }) => [SITE, ID, TWICE].join())).toEqual(["north,1,4", "north,3,8"]);
  expect(await lab.differences({ exports: [first] })).toEqual([]);

  const second = lab.file("SHOP.ITEM.csv", `${header}1,EU,secret@9,2,\n2,EU,secret@2,3,\n3,secret,secret@3,4,\n`);
  const { differences } = await lab.verify({ exports: [second], repair: true, yes: true });
  expect(differences).toHaveLength(3);
  expect(JSON.stringify(differences)).not.toContain("secret");
  expect(await lab.differences({ exports: [second] })).toEqual([]);
  expect(await stored(lab)).toEqual([]);
});

describe.runIf(hasPostgres)("a database", () => {
  const postgres = usePostgres();
  const create = (key: string) =>
    postgres.query(`CREATE TABLE ${TABLE} ("ID" int, "REGION" text, "EMAIL" text, "PRICE" numeric(6,2), "SEEN" timestamp,
        "NOTE" text, PRIMARY KEY ("${key}"));
      INSERT INTO ${TABLE} SELECT id, CASE WHEN id % 2 = 1 THEN 'EU' ELSE 'secret' END, 'secret@' || id, 10.5,
        '2026-03-01 09:00:00', CASE WHEN id % 2 = 1 THEN 'a' ELSE 'secret' END FROM generate_series(1, 40) id`);
  const labWith = (rule: object) => new LoadLab(inSmallSteps(postgres, { map: [rule] }));

  test.each(["ID", "EMAIL"])("gives the rows and hashes that the stream gives, with the key %s", async (key) => {
    await create(key);
    const lab = labWith(SHAPING);
    await lab.snapshotPart(1);
    await lab.snapshot();
    const loaded = await lab.rows();
    expect(loaded).toHaveLength(20);
    const after = { ID: 1, REGION: "EU", EMAIL: "secret@1", PRICE: 10.5, SEEN: "2026-03-01:09:00:00.000", NOTE: "a" };
    await lab.load(record("U", { after, primary_keys: [key] }));
    expect(await lab.rows()).toEqual(loaded.map((row) => (row.ID === "1" ? { ...row, OP: "update" } : row)));
    expect(await lab.differences()).toEqual([]);

    await postgres.query(`UPDATE ${TABLE} SET "REGION" = 'US' WHERE "ID" = 3;
      UPDATE ${TABLE} SET "REGION" = 'EU', "NOTE" = 'b' WHERE "ID" = 4; UPDATE ${TABLE} SET "PRICE" = 1 WHERE "ID" = 5`);
    expect((await lab.verify({ repair: true })).differences).toHaveLength(4);
    expect(await lab.differences()).toEqual([]);
    expect(await stored(lab)).toEqual([]);
  });

  test("has the types by which Debezium's counts and Base64 get the hashes of its rows", async () => {
    await create("ID");
    const lab = labWith(SHAPING);
    await lab.snapshot();
    const loaded = await lab.rows();
    const after = { ID: 1, REGION: "EU", EMAIL: "secret@1", PRICE: "BBo=", SEEN: 1772355600000000, NOTE: "a" };
    const source = { connector: "postgresql", schema: "SHOP", table: "ITEM", lsn: 2 ** 40, ts_ms: Date.now() };
    await lab.load({ op: "u", before: null, after, source });
    expect(await lab.rows()).toEqual(loaded.map((row) => (row.ID === "1" ? { ...row, OP: "update" } : row)));
  });

  test("completes a row that enters with a partial update", async () => {
    await create("ID");
    const lab = labWith({ where: SHAPING.where });
    await lab.snapshot();
    await postgres.query(`UPDATE ${TABLE} SET "REGION" = 'EU' WHERE "ID" = 2`);
    await lab.load(record("U", { after: { ID: 2, REGION: "EU" } }));
    expect((await lab.rows()).find(({ ID }) => ID === "2")).toMatchObject({ EMAIL: "secret@2" });
    expect(await stateOf(lab)).toBe("merged");
  });

  test("brings a loaded table into line with new settings", async () => {
    await create("ID");
    const [lab, fresh] = [labWith({}), labWith(SHAPING)];
    await Promise.all([lab.snapshot(), fresh.snapshot()]);
    lab.settings.map = fresh.settings.map;
    await lab.load();
    const withoutOp = async (one: LoadLab) => (await one.rows(ITEM)).map(({ OP: _, ...row }) => row);
    expect(await withoutOp(lab)).toEqual(await withoutOp(fresh));
    expect(await stateOf(lab)).toBe("snapshot");
  });
});

describe.each(MYSQL_SERVERS.filter(({ isThere }) => isThere).slice(0, 1))("$kind", ({ start }) => {
  const server = useMysqlServer(start);

  test("resumes the load of a table whose key is masked, among rows that are otherwise equal", async () => {
    const rows = Array.from({ length: 60 }, (_, id) => `('secret${id}', ${id % 3})`);
    await server.query(`CREATE TABLE item (email varchar(20) PRIMARY KEY, n int); INSERT INTO item VALUES ${rows}`);
    const rule = { where: "n > 0", addColumns: { twice: "n * 2" }, maskColumns: { email: "hash" }, mode: "append" };
    const lab = new LoadLab(inSmallSteps({ url: `${server.url}/shop` }, { map: [rule] }));
    await lab.snapshotPart(1);
    await lab.snapshot();
    const loaded = await lab.rows();
    expect([loaded.length, new Set(loaded.map(({ email }) => email)).size]).toEqual([40, 40]);
    expect(await stored(lab)).toEqual([]);
  });
});
