import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { release } from "../../../scripts/spark/releases.mjs";
import { listed } from "../../../src/storage/stores/bulk.js";
import { CLI } from "../../support/cli.js";
import { freePort } from "../../support/free-port.js";
import { type Gateway, startGateway } from "../../support/gateway.js";
import { Lab } from "../../support/lab.js";
import { createOciIdentity } from "../../support/oci-identity.js";
import { scratchFolder } from "../../support/scratch.js";
import { hasSpark, sparkUrl } from "../../support/spark.js";
import { startBucket } from "../../support/worker.js";
import { aidpLab } from "./aidp-lab.js";
import { examine } from "./support.js";

const SESSION_CHECKS = ["endpoint", "sign-in", "health probe", "sessions", "session settings"];
const TABLE_CHECKS = [
  ...["catalog", "staged file", "stage table", "merge", "history", "repeated fence", "empty merge", "time travel"],
  ...[
    "consistent query",
    "queries",
    "deletion vectors",
    "maintenance purge",
    "maintenance compact",
    "maintenance tidy",
    "table properties",
  ],
  ...["maintenance vacuum", "column default", "new columns", "values", "truncate", "rewrite", "drop", "partitions"],
  ...["clustering", "change feed", "landing table", "freshness table"],
];
const SLOW = { timeout: 900_000 };

test("an endpoint that is down fails, without its password", async () => {
  const url = `jdbc:hive2://127.0.0.1:${await freePort()};password=hunter2`;
  const { checks, skipped, troubles, text } = await examine(new Lab({ engine: { url } }));
  expect(skipped).toEqual([...SESSION_CHECKS.slice(1), ...TABLE_CHECKS]);
  expect(text).toContain("Not tried: it needs `endpoint`");
  expect([checks.at(-1), troubles]).toEqual(["endpoint", { endpoint: "failed" }]);
  expect(text).not.toContain("hunter2");
});

describe.runIf(hasSpark)("on Spark", SLOW, () => {
  async function behindGateway(identity = createOciIdentity(scratchFolder())): Promise<[Lab, Gateway]> {
    const gateway = await startGateway(await sparkUrl(), identity);
    onTestFinished(() => gateway.close());
    const lab = new Lab({ catalog: "spark_catalog" });
    lab.settings.engine = { url: gateway.hiveUrl, ca: lab.write([gateway.ca], "ca.pem") };
    return [lab, gateway];
  }

  test("as on AIDP, all passes the usual way, and neither table nor file is left", { tags: ["long"] }, async () => {
    const { lab, gateway, bucket } = await aidpLab();
    const { checks, troubles, ways, report } = await examine(lab);
    expect([checks.slice(checks.indexOf("credentials")), troubles, ways]).toEqual([
      ["credentials", ...SESSION_CHECKS, ...TABLE_CHECKS, "clean-up"],
      {},
      {},
    ]);
    const { spark, delta } = release();
    expect(report.versions).toMatchObject({ Spark: spark, Delta: delta });
    const entries = readdirSync(bucket.folder, { recursive: true, withFileTypes: true });
    expect(entries.filter((entry) => entry.isFile())).toEqual([]);
    const made = gateway.statements.flatMap((text) => /^CREATE TABLE.*?`((doctor|_stage)_\w+)`/.exec(text)?.[1] ?? []);
    expect(made.length).toBeGreaterThan(10);
    const show = `SHOW TABLES IN spark_catalog.stagemerge LIKE '${made.join("|")}'`;
    expect(await lab.use(async (stagemerge) => listed((await stagemerge.query(show)).rows))).toEqual([]);
  });

  test("Ctrl-C ends it, once its table is dropped", async () => {
    const [lab, gateway] = await behindGateway();
    writeFileSync(join(lab.folder, "stagemerge.yaml"), JSON.stringify(lab.settings));
    const doctor = spawn(process.execPath, [CLI, "doctor"], { cwd: lab.folder });
    gateway.fault = async ({ method, statement }) => {
      if (method !== "ExecuteStatement" || !statement.startsWith("CREATE TABLE")) return undefined;
      doctor.kill("SIGINT");
      await once(doctor.stderr, "data");
    };
    const [lines, [code]] = await Promise.all([text(doctor.stdout), once(doctor, "close")]);
    expect([code, lines]).toEqual([130, expect.stringMatching(/\nok +catalog .*\nok +clean-up .*\n$/)]);
    expect(gateway.statements.some((statement) => /^DROP TABLE.*doctor_/.test(statement))).toBe(true);
  });

  test("a catalog that the map names must exist", async () => {
    const [lab] = await behindGateway();
    lab.settings.map = [{ target: "silver.*.*" }];
    const { troubles, skipped, text } = await examine(lab);
    expect([troubles, skipped]).toEqual([{ catalog: "failed" }, TABLE_CHECKS.slice(1)]);
    expect(readdirSync(lab.folder).sort()).toEqual(["ca.pem", "stagemerge.yaml"]);
    expect(text).toContain("no catalog called silver");
  });

  test("a wrong password fails, and is not shown", async () => {
    const [lab, { hiveUrl }] = await behindGateway();
    lab.settings.engine = { ...lab.settings.engine, url: hiveUrl.replace(/password=.*/, "password=hunter2") };
    const { troubles, text } = await examine(lab);
    expect(troubles).toEqual({ "sign-in": "failed" });
    expect(text).toContain("401");
    expect(text).not.toContain("hunter2");
  });

  test("as on AIDP, a cluster that cannot read the bucket fails, and a table that stays is named", async () => {
    const storage = await startBucket();
    const [lab, gateway] = await behindGateway(storage.identity);
    const engine = { ...lab.settings.engine, url: gateway.url };
    lab.settings = { ...lab.settings, engine, oci: storage.settings, stage: { url: storage.url } };
    gateway.fault = ({ statement }) => (/^DROP TABLE.*doctor_/.test(statement) ? 403 : undefined);
    const { troubles, text } = await examine(lab, undefined, ["merge"]);
    expect(troubles).toEqual({ "staged file": "failed", "clean-up": "failed" });
    expect(text).toContain("under its own identity");
    expect(text).toContain("Drop spark_catalog.stagemerge.doctor_");
    expect(readdirSync(storage.folder, { recursive: true }).join()).not.toContain("probe");
  });
});
