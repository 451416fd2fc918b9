import { beforeAll, onTestFinished } from "vitest";
import type { z } from "zod";
import type { CopyTable, CopyTarget } from "../../../../src/model/copy.js";
import { copySettings } from "../../../../src/settings/copies/copy-settings.js";
import { openPostgresqlCopy } from "../../../../src/targets/copies/postgresql/postgresql-copy.js";
import { TestCopy } from "../../../support/copy-table.js";
import { type Postgres, startPostgres } from "../../../support/postgres.js";

type Settings = Partial<z.input<typeof copySettings>>;

/** One server for the tests of a file. */
export class TestServer {
  postgres!: Postgres;

  constructor() {
    beforeAll(async () => {
      this.postgres = await startPostgres();
      return () => this.postgres.stop();
    }, 120_000);
  }

  /** A target that is closed when the test ends. */
  open(settings: Settings = {}): CopyTarget {
    const target = openPostgresqlCopy(copySettings.parse({ url: this.postgres.url, ...settings }));
    onTestFinished(() => target.close());
    return target;
  }

  /** A copy with a new name in the schema `public`, so that `table` can stand in SQL as it is. */
  newCopy(shape: Partial<CopyTable> = {}, settings: Settings = {}): { copy: TestCopy; table: string } {
    const copy = new TestCopy(this.open(settings), "public", shape);
    return { copy, table: copy.table.name.table };
  }

  async run(sql: string): Promise<void> {
    await this.postgres.query(sql);
  }

  /** The rows of a query, each as PostgreSQL's own text, and sorted. */
  async lines(query: string): Promise<string[]> {
    const rows = await this.postgres.query(`SELECT found::text AS line FROM (${query}) AS found`);
    return rows.map(({ line }) => line.slice(1, -1)).sort();
  }
}
