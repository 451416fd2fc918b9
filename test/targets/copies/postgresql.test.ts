import { beforeAll, describe } from "vitest";
import type { CopyTarget } from "../../../src/model/copy.js";
import { copySettings } from "../../../src/settings/copies/copy-settings.js";
import { openPostgresqlCopy } from "../../../src/targets/copies/postgresql/postgresql-copy.js";
import { copyContract } from "../../support/copy-contract.js";
import { hasPostgres, type Postgres, startPostgres } from "../../support/postgres.js";

describe.skipIf(!hasPostgres)("a copy in PostgreSQL", () => {
  let server: Postgres;
  beforeAll(async () => {
    server = await startPostgres();
    return () => server.stop();
  });
  const open = (): CopyTarget => openPostgresqlCopy(copySettings.parse({ url: server.url }));

  copyContract({
    schema: () => "contract",
    open,
    drop: ({ schema, table }) => server.query(`DROP TABLE ${schema}.${table}`),
    truncate: ({ schema, table }) => server.query(`TRUNCATE ${schema}.${table}`),
    refuses: ["a NUL in text", "a date before 4713 BC"],
  });
});
