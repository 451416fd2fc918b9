import { onTestFinished } from "vitest";
import type { Column } from "../../../src/model/column.js";
import { ociSigner } from "../../../src/storage/oci/signer.js";
import { openSparkEngine, type SparkEngineOptions } from "../../../src/targets/spark/spark-engine.js";
import { type TestTable, tableMaker } from "../../support/engine-table.js";
import { type Gateway, startGateway } from "../../support/gateway.js";
import { createOciIdentity } from "../../support/oci-identity.js";
import { scratchFolder } from "../../support/scratch.js";
import { sparkUrl } from "../../support/spark.js";

export interface GatewaySetting {
  gateway: Gateway;
  /** A table on a new engine, which reaches Spark as it would reach AIDP unless `options` say otherwise. */
  newTable(columns?: Column[], options?: Partial<SparkEngineOptions>): Promise<TestTable>;
}

export async function throughGateway(certificate?: { key: string; cert: string }): Promise<GatewaySetting> {
  const identity = createOciIdentity(scratchFolder());
  const gateway = await startGateway(await sparkUrl(), identity, certificate);
  onTestFinished(() => gateway.close());
  const aidp = { url: gateway.url, ca: gateway.ca, signer: ociSigner({ configFile: identity.configFile }) };
  return {
    gateway,
    newTable: (columns, options) =>
      tableMaker(({ store }) => openSparkEngine({ ...aidp, format: "avro", store, ...options }))(columns),
  };
}
