import pg from "pg";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { alter, insert, update } from "../../pipeline/records.js";
import { runCli } from "../../support/cli.js";
import { ogg } from "../../support/lab.js";
import { hasPostgres, type Postgres, startPostgres } from "../../support/postgres.js";
import { hasSpark, sparkUrl, uniqueSchema } from "../../support/spark.js";
import { until, WorkerLab } from "../../support/worker.js";

describe.runIf(hasPostgres)("a copy in PostgreSQL", () => {
  let postgres: Postgres;
  beforeAll(async () => {
    postgres = await startPostgres({ logical: true });
  });
  afterAll(() => postgres.stop());

  const rowsOf = async (table: string, columns: string) =>
    (await postgres.query(`SELECT concat_ws(' ', ${columns}) AS line FROM ${table} ORDER BY id`)).map(
      ({ line }) => line,
    );

  test("is kept by the commands, and shown, compared and repaired by them", async () => {
    const lab = new WorkerLab({ copies: [{ url: postgres.url, target: "cli.*" }] });
    const cli = (...args: string[]) => runCli(lab.folder, args);
    await lab.load(insert(1, { ID: 1, NAME: "lamp" }), insert(2, { ID: 2, NAME: "desk" }));
    lab.drop("1.jsonl", alter(3, "rename column NAME to TITLE"), update(4, { ID: 7 }, { ID: 1 }));
    expect(await cli("run", "--until-caught-up")).toMatchObject({ code: 0 });
    expect(await rowsOf("cli.item", "id, title")).toEqual(["2 desk", "7 lamp"]);
    expect((await cli("status")).stdout).toMatch(/bronze.shop.item +postgresql:\S+ +cli.item +current/);

    await postgres.query("UPDATE cli.item SET title = 'bench' WHERE id = 2");
    const differing = await cli("verify", "bronze.shop.item");
    expect(differing).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/ID=2 +different +TITLE +"desk" +"bench"/),
    });
    expect(await cli("verify", "--repair")).toMatchObject({ code: 0, stdout: expect.stringContaining("repaired") });
    const withExport = await cli("verify", "bronze.shop.item", "item.csv", "--copies");
    expect(withExport).toMatchObject({ code: 1, stderr: expect.stringContaining("takes no export") });
    await postgres.query("DROP TABLE cli.item");
    await lab.use((stagemerge) => stagemerge.erase("bronze.shop.item", { keys: [{ ID: "7" }] }));
    expect(await rowsOf("cli.item", "id, title")).toEqual(["2 desk"]);
  });

  test.each(["mirror", "soft-delete", "history", "append"] as const)(
    "follows a table in %s mode through late records, a truncate, a re-merge and an erasure",
    async (mode) => {
      const target = `${mode.replace("-", "_")}s.item`;
      const lab = new WorkerLab({ copies: [{ url: postgres.url, target }], map: [{ mode }] });
      const expectEqual = async () =>
        expect(await lab.use((stagemerge) => stagemerge.verifyCopies())).toMatchObject({
          copies: [{ differingRows: 0 }],
        });
      await lab.load(insert(1, { ID: 1, NAME: "lamp", N: 1 }), insert(2, { ID: 2, NAME: "desk", N: 1 }));
      await lab.load(update(5, { ID: 3, N: 2 }), ogg("D", 6, { before: { ID: 2 } }));
      await lab.load(update(4, { ID: 3 }, { ID: 1 }));
      await expectEqual();
      const writes = lab.events.filter((event) => event.type === "copied");
      expect(writes.map(({ isRefill }) => isRefill)).toEqual([true, false, false]);
      await lab.load(ogg("T", 7, {}), insert(8, { ID: 4, NAME: "sofa" }), insert(9, { ID: 5, NAME: "bench" }));
      await expectEqual();
      await lab.use((stagemerge) => stagemerge.remerge("bronze.shop.item"));
      await lab.use((stagemerge) => stagemerge.erase("bronze.shop.item", { keys: [{ ID: "4" }] }));
      const names = await rowsOf(target, "name");
      expect([names.includes("sofa"), names.includes("bench")]).toEqual([false, true]);
      await expectEqual();
    },
  );

  test("ends equal after two workers were killed while they wrote it", async () => {
    const lab = new WorkerLab({ copies: [{ url: postgres.url, target: "killed.*" }], map: [{ mode: "history" }] });
    const workers = [lab.spawn(), lab.spawn()];
    let pos = 0;
    const dropFile = () => {
      const changes = Array.from({ length: 50 }, (_, ID) =>
        ogg(pos < 50 ? "I" : "U", ++pos, { after: { ID, N: pos } }),
      );
      lab.drop(`${String(pos).padStart(8, "0")}.jsonl`, ...changes);
    };
    await until(() => {
      dropFile();
      return workers.flatMap((worker) => worker.events("copied")).length >= 4;
    });
    await Promise.all(workers.map((worker) => worker.signal("SIGKILL").exited));
    expect((await lab.start({ untilCaughtUp: true }).result).errors).toEqual([]);
    expect(await postgres.query("SELECT count(*)::int FROM killed.item")).toEqual([{ count: pos }]);
    const { copies } = await lab.use((stagemerge) => stagemerge.verifyCopies());
    expect(copies).toMatchObject([{ tableRows: pos, differingRows: 0 }]);
  });

  test("is not written over a table of the source database", async () => {
    await postgres.query(
      "CREATE SCHEMA shop; CREATE TABLE shop.item (id int PRIMARY KEY); INSERT INTO shop.item VALUES (5)",
    );
    const lab = new WorkerLab({
      copies: [{ url: postgres.url, overwrite: true }],
      source: { database: { url: postgres.url } },
    });
    const { errors } = await lab.tryLoad(insert(1, { ID: 1 }));
    expect(errors).toMatchObject([{ message: expect.stringContaining("it is in the source database") }]);
    expect(await rowsOf("shop.item", "id")).toEqual(["5"]);
  });

  test("may be in another schema of a database that is captured, and does not feed itself", async () => {
    await postgres.query("CREATE DATABASE captured");
    const url = postgres.url.replace(/postgres$/, "captured");
    const client = new pg.Client(url);
    await client.connect();
    onTestFinished(() => client.end());
    await client.query("CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (1)");
    const lab = new WorkerLab({
      source: { database: { url, capture: true } },
      copies: [{ url, target: "analytics.*" }],
    });
    for (const id of [2, 3]) {
      await client.query(`INSERT INTO item VALUES (${id})`);
      expect((await lab.start({ untilCaughtUp: true }).result).errors).toEqual([]);
    }
    expect((await client.query("SELECT id FROM analytics.item ORDER BY id")).rows).toEqual(
      [1, 2, 3].map((id) => ({ id })),
    );
    expect(await lab.use((stagemerge) => stagemerge.status())).toMatchObject([{ table: "bronze.public.item" }]);
  });

  test.runIf(hasSpark)("follows a table on Spark", { tags: ["long"], timeout: 900_000 }, async () => {
    const table = `${uniqueSchema()}.item`;
    const lab = new WorkerLab({
      engine: { url: await sparkUrl() },
      stage: { format: "avro" },
      map: [{ target: table, types: { AT: "timestamp" } }],
      copies: [{ url: postgres.url, target: "spark.*" }],
    });
    await lab.load(insert(1, { ID: 1, NAME: "lamp", PRICE: 1.5, AT: "2026-03-01 09:00:00.000001" }));
    await lab.load(update(2, { ID: 1, PRICE: 2.5 }), insert(3, { ID: 2, NAME: "desk", PRICE: 3.5 }));
    expect(lab.events.filter(({ type }) => type === "copied")).toMatchObject([{ isRefill: true }, { isRefill: false }]);
    expect(await rowsOf("spark.item", "id, name, price::float")).toEqual(["1 lamp 2.5", "2 desk 3.5"]);
    await lab.use(async (stagemerge) => {
      for await (const _ of (await stagemerge.query(`UPDATE ${table} SET NAME = 'theirs' WHERE ID = 2`)).rows);
    });
    const { copies } = await lab.use((stagemerge) => stagemerge.verifyCopies());
    expect(copies).toMatchObject([{ tableRows: 2, differingRows: 0 }]);
    expect(await rowsOf("spark.item", "name")).toEqual(["lamp", "theirs"]);
  });
});
