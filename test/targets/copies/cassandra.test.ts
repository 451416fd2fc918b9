import { afterAll, beforeAll, describe } from "vitest";
import type { CopyTarget } from "../../../src/model/copy.js";
import { copySettings } from "../../../src/settings/copies/copy-settings.js";
import { openCassandraCopy } from "../../../src/targets/copies/cassandra/cassandra-copy.js";
import { type Cassandra, hasCassandra, startCassandra } from "../../support/cassandra.js";
import { copyContract } from "../../support/copy-contract.js";

describe.skipIf(!hasCassandra)("a copy in Cassandra", () => {
  let server: Cassandra;
  let keyspace: string;
  beforeAll(async () => {
    server = await startCassandra();
    keyspace = await server.createKeyspace();
  });
  afterAll(() => server?.stop());

  const open = (entry: object = {}): CopyTarget =>
    openCassandraCopy(copySettings.parse({ url: server.url, ...entry }), { folder: ".", timeZone: "UTC" });

  copyContract({
    schema: () => keyspace,
    open,
    drop: ({ schema, table }) => server.query(`DROP TABLE ${schema}.${table}`),
    truncate: ({ schema, table }) => server.query(`TRUNCATE ${schema}.${table}`),
    refuses: ["microseconds", "NULL in a key", "an empty key"],
  });
});
