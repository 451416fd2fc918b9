import type { DescribedColumn, Dialect } from "../../model/change.js";
import type { RetryPolicy } from "../../model/retry.js";
import type { SourceTable } from "../../model/table-name.js";
import type { DatabaseSettings } from "../../settings/database-settings.js";
import { sameSourceTable } from "../../settings/map/table-pattern.js";
import { kindOf } from "./dictionary.js";
import { SourceDatabase } from "./source-database.js";
import type { TableDescription } from "./source-rows.js";

/** One read of the dictionary serves all tables for this long. */
const FRESH_MS = 30_000;

/** Looks up the columns that a table has at the source now. It connects only when it is asked. */
export class DictionaryReader {
  readonly dialect: Dialect;
  private last: { at: number; tables: TableDescription[] } | undefined;

  constructor(
    private readonly settings: DatabaseSettings,
    private readonly withRetry: RetryPolicy,
  ) {
    this.dialect = kindOf(settings.url);
  }

  /** Undefined if the database has no such table. The dictionary is read again if an `expected` column is missing. */
  async columnsOf(table: SourceTable, expected: string[]): Promise<DescribedColumn[] | undefined> {
    const find = () => this.last?.tables.find((other) => sameSourceTable(other.table, table))?.columns;
    const isFresh = this.last !== undefined && performance.now() - this.last.at < FRESH_MS;
    const known = find();
    if (!isFresh || !expected.every((name) => known?.some((column) => column.name === name))) {
      const tables = await this.withRetry(() => SourceDatabase.use(this.settings, (database) => database.tables()));
      this.last = { at: performance.now(), tables };
    }
    return find()?.map(({ name, sqlType = "" }) => ({ name, type: sqlType }));
  }
}
