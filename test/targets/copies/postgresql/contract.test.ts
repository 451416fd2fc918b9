import { describe } from "vitest";
import { copyContract } from "../../../support/copy-contract.js";
import { hasPostgres } from "../../../support/postgres.js";
import { TestServer } from "./support.js";

describe.runIf(hasPostgres)("a copy in PostgreSQL", () => {
  const server = new TestServer();
  copyContract({
    schema: () => "contract",
    open: () => server.open(),
    drop: ({ schema, table }) => server.run(`DROP TABLE ${schema}.${table}`),
    truncate: ({ schema, table }) => server.run(`TRUNCATE ${schema}.${table}`),
    refuses: ["a NUL in text", "a date before 4713 BC"],
  });
});
