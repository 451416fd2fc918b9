import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beforeAll, describe, expect, it, vi } from "vitest";
import { installSpark } from "../../../scripts/spark/install.mjs";
import { parseJdbcUrl } from "../../../src/settings/jdbc-url.js";
import { commitOnce } from "../../../src/targets/spark/fences.js";
import { rewriteTable } from "../../../src/targets/spark/rewrite.js";
import { Session } from "../../../src/targets/spark/session.js";
import { hasSpark, sparkUrl, uniqueSchema } from "../../support/spark.js";

const RENAMED = [{ name: "key", type: "string", from: "id" }];
const FENCE = { appId: "test", version: 1 };

describe.skipIf(!hasSpark)("in a catalog that would drop a table before replacing it", () => {
  const schema = uniqueSchema().split(".")[1] as string;
  let session: Session;

  beforeAll(async () => {
    const endpoint = parseJdbcUrl(await sparkUrl());
    const folder = mkdtempSync(join(tmpdir(), "stagemerge-catalog-"));
    const source = join(import.meta.dirname, "../../support/PlainCatalog.java");
    execFileSync("javac", ["-proc:none", "-cp", join(await installSpark(), "jars/*"), "-d", folder, source], {
      stdio: "pipe",
    });
    const jar = join(folder, `${schema}.jar`);
    execFileSync("jar", ["cf", jar, "-C", folder, "PlainCatalog.class"]);
    session = new Session({ endpoint, requestTimeoutMs: 60_000, statementTimeoutMs: 120_000 });
    await session.open();
    await session.run(`ADD JAR '${jar}'`);
    await session.set({ "spark.sql.catalog.plain": "PlainCatalog" });
    await session.run(`CREATE SCHEMA ${schema}`);
    return async () => {
      await session.close();
      rmSync(folder, { recursive: true });
    };
  });

  async function newTable(name: string) {
    await session.run(`CREATE TABLE ${schema}.${name} USING delta TBLPROPERTIES ('team' = 'a') AS SELECT 7 AS id`);
    return `plain.${schema}.${name}` as const;
  }

  it("a rewrite is one fenced commit that keeps rows, history and properties", async () => {
    const table = await newTable("item");
    const rewrite = () => commitOnce(session, table, FENCE, () => rewriteTable(session, table, RENAMED, FENCE));
    const commit = await rewrite();
    expect([commit.version, await rewrite()]).toEqual([1, commit]);
    expect(await session.records(`SELECT * FROM ${table}`)).toEqual([{ key: "7" }]);
    expect(await session.rows(`SHOW TBLPROPERTIES ${table}`)).toContainEqual(["team", "a"]);
  });

  it("nothing is changed where the path is closed too", async () => {
    const table = await newTable("closed");
    const cursor = session.cursor.bind(session);
    vi.spyOn(session, "cursor").mockImplementation((text) => cursor(text.replace("spark_catalog.delta.", "plain.no.")));
    await expect(rewriteTable(session, table, RENAMED, FENCE)).rejects.toMatchObject({
      kind: "engine",
      message: expect.stringContaining("would drop the table first"),
    });
    expect(await session.records(`SELECT * FROM ${table}`)).toEqual([{ id: "7" }]);
  });
});
