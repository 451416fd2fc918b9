import { afterAll, beforeAll, describe, onTestFinished } from "vitest";
import { copySettings } from "../../../src/settings/copies/copy-settings.js";
import { openCassandraCopy } from "../../../src/targets/copies/cassandra/cassandra-copy.js";
import { hasCassandra, startCassandra } from "../../support/cassandra.js";
import { copyContract } from "../../support/copy-contract.js";
import { connectionTests } from "./cassandra-connections.js";
import { type SharedCassandra, tableTests } from "./cassandra-tables.js";

describe.skipIf(!hasCassandra)("a copy in Cassandra", () => {
  const shared = {
    open(entry = {}) {
      const copy = copySettings.parse({ url: shared.server.url, ...entry });
      const target = openCassandraCopy(copy, { folder: ".", timeZone: "UTC" });
      onTestFinished(() => target.close());
      return target;
    },
  } as SharedCassandra;
  beforeAll(async () => {
    shared.server = await startCassandra();
    shared.keyspace = await shared.server.createKeyspace();
  });
  afterAll(() => shared.server?.stop());

  copyContract({
    schema: () => shared.keyspace,
    open: shared.open,
    drop: ({ schema, table }) => shared.server.query(`DROP TABLE ${schema}.${table}`),
    truncate: ({ schema, table }) => shared.server.query(`TRUNCATE ${schema}.${table}`),
    refuses: ["microseconds", "NULL in a key", "an empty key"],
  });
  tableTests(shared);
  connectionTests(shared);
});
