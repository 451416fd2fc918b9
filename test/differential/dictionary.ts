import { type Postgres, startPostgres } from "../support/postgres.js";
import type { Capture } from "./capture.js";
import { OWN_TYPES } from "./postgres-types.js";

/** A PostgreSQL for `source.database`. It has a capture's tables as they ended, so that a replay can ask it too. */
export class Dictionary {
  private server: Promise<Postgres> | undefined;

  /** Creates the tables, and resolves to the database's URL. */
  async describe({ schema, tables }: Capture): Promise<string> {
    this.server ??= startPostgres().then((server) => server.query(OWN_TYPES).then(() => server));
    const { query, url } = await this.server;
    await query(`CREATE SCHEMA ${schema}`);
    for (const { name, columns, keys } of tables) {
      const parts = columns.map((column) => `${column.name} ${column.sql}`);
      if (keys.length > 0) parts.push(`PRIMARY KEY (${keys})`);
      await query(`CREATE TABLE ${schema}.${name} (${parts})`);
    }
    return url;
  }

  async stop(): Promise<void> {
    await (await this.server)?.stop();
  }
}
