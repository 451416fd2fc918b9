import { readdirSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { freePort } from "../../support/free-port.js";
import { type Gateway, startGateway } from "../../support/gateway.js";
import { Lab } from "../../support/lab.js";
import { createOciIdentity } from "../../support/oci-identity.js";
import { scratchFolder } from "../../support/scratch.js";
import { hasSpark, sparkUrl } from "../../support/spark.js";
import { startBucket } from "../../support/worker.js";
import { examine } from "./support.js";

const SLOW = { timeout: 900_000 };

test("an endpoint that is down fails, without its password", async () => {
  const url = `jdbc:hive2://127.0.0.1:${await freePort()};password=hunter2`;
  const { checks, troubles, text } = await examine(new Lab({ engine: { url } }));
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

  test("all passes, and neither table nor file is left", async () => {
    const [lab, { statements }] = await behindGateway();
    const { checks, troubles } = await examine(lab);
    expect([checks.slice(-5), troubles]).toEqual([["endpoint", "catalog", "staged file", "rewrite", "clean-up"], {}]);
    expect(readdirSync(lab.folder).sort()).toEqual(["ca.pem", "stagemerge.yaml"]);
    const probe = /^MERGE INTO .*(doctor_\w+)/m.exec(statements.join("\n"))?.[1];
    const reading = lab.use((stagemerge) => stagemerge.query(`SELECT * FROM spark_catalog.stagemerge.${probe}`));
    expect(probe).toBeDefined();
    await expect(reading).rejects.toThrow("cannot be found");
  });

  test("a catalog that the map names must exist", async () => {
    const [lab] = await behindGateway();
    lab.settings.map = [{ target: "silver.*.*" }];
    const { troubles, text } = await examine(lab);
    expect(troubles).toEqual({ catalog: "failed" });
    expect(text).toContain("no catalog called silver");
  });

  test("a wrong password fails, and is not shown", async () => {
    const [lab, { hiveUrl }] = await behindGateway();
    lab.settings.engine = { ...lab.settings.engine, url: hiveUrl.replace(/password=.*/, "password=hunter2") };
    const { troubles, text } = await examine(lab);
    expect(troubles).toEqual({ endpoint: "failed" });
    expect(text).toContain("401");
    expect(text).not.toContain("hunter2");
  });

  test("as on AIDP, a cluster that cannot read the bucket fails, and a table that stays is named", async () => {
    const storage = await startBucket();
    const [lab, gateway] = await behindGateway(storage.identity);
    const engine = { ...lab.settings.engine, url: gateway.url };
    lab.settings = { ...lab.settings, engine, oci: storage.settings, stage: { url: storage.url } };
    gateway.fault = ({ statement }) => (/^DROP TABLE.*doctor_/.test(statement) ? 403 : undefined);
    const { troubles, text } = await examine(lab);
    expect(troubles).toEqual({ "staged file": "failed", "clean-up": "failed" });
    expect(text).toContain("under its own identity");
    expect(text).toContain("Drop spark_catalog.stagemerge.doctor_");
    expect(readdirSync(storage.folder, { recursive: true }).join()).not.toContain("probe");
  });
});
