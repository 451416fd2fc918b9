import { randomUUID } from "node:crypto";
import type { Column } from "../../model/column.js";
import type { RowFiles } from "../../model/engine.js";
import { StagemergeError } from "../../model/errors.js";
import type { FormatName, Store } from "../../model/store.js";
import type { TableName } from "../../model/table-name.js";
import { hadoopPath, type S3Scheme } from "./hadoop-url.js";
import type { Session } from "./session.js";
import { identifier, literal, schemaIdentifier, sql, text } from "./sql.js";
import { StatementError } from "./statement-error.js";

export interface StagedRowsOptions {
  format: FormatName;
  store: Pick<Store, "locate">;
  /** AIDP is known to read a bucket through external tables only. Elsewhere a temporary view costs less. */
  throughTable: boolean;
  s3Scheme?: S3Scheme;
}

export const VIEW = "_stage_rows";
const STAGE_TABLE = /^_stage_(\d{13})_[\da-f]{32}$/;

/** Longer than any statement runs. */
const LEFTOVER_AGE_MS = 86_400_000;

/** Lets statements read `RowFiles` as a relation. */
export class StagedRows {
  constructor(private readonly options: StagedRowsOptions) {}

  /** `extra` are the files' columns after `c0`, `c1` and so on. `work` is given the relation's SQL. */
  async read<Result>(
    session: Session,
    { table, files }: { table: TableName; files: RowFiles },
    extra: Column[],
    work: (source: string) => Promise<Result>,
  ): Promise<Result> {
    const columns = [...files.columns.map(({ type }, index) => ({ name: `c${index}`, type })), ...extra];
    if (files.rowCount === 0) {
      return work(sql("no-rows", { columns: columns.map((c) => `${literal(null, c.type)} AS ${c.name}`).join(", ") }));
    }
    const { throughTable } = this.options;
    const named = files.areDataFiles && files.columns.map(({ name, type }) => ({ name: identifier(name), type }));
    const name = throughTable ? stageTable(table, `_stage_${Date.now()}_${randomUUID().replaceAll("-", "")}`) : VIEW;
    try {
      await this.expose(session, name, files, named || columns);
      if (!named) return await work(name);
      const numbered = named.map((column, index) => `${column.name} AS c${index}`).join(", ");
      return await work(sql("as-merge-rows", { columns: numbered, source: name }));
    } finally {
      // If this fails, `dropLeftovers` does it later.
      if (throughTable) await session.run(sql("drop-external-table", { name })).catch(() => {});
    }
  }

  /** Drops the stage tables that a crash left in this table's schema. */
  async dropLeftovers(session: Session, table: TableName): Promise<void> {
    if (!this.options.throughTable) return;
    for (const { tableName } of await session.records(sql("show-stage-tables", { schema: schemaIdentifier(table) }))) {
      const [name, created] = STAGE_TABLE.exec(tableName ?? "") ?? [];
      if (name && Number(created) < Date.now() - LEFTOVER_AGE_MS) {
        await session.run(sql("drop-external-table", { name: stageTable(table, name) }));
      }
    }
  }

  /** Counts the rows too: Spark reads a folder that lacks a file, or all of them, without complaint. */
  private async expose(session: Session, name: string, files: RowFiles, columns: Column[]): Promise<void> {
    const { format, store, throughTable, s3Scheme } = this.options;
    const location = store.locate(files.folder);
    try {
      await session.run(
        sql(throughTable ? "create-stage-table" : "create-stage-view", {
          name,
          columns: columns.map((c) => `${c.name} ${/^(tiny|small)int$/.test(c.type) ? "int" : c.type}`).join(", "),
          format,
          location: text(hadoopPath(location, s3Scheme)),
        }),
      );
      const [[count] = []] = await session.rows(sql("count", { source: name }));
      if (Number(count) !== files.rowCount) throw unreadable(location, `it finds ${count} of ${files.rowCount} rows`);
    } catch (error) {
      if (!(error instanceof StatementError) || error.has("REQUIRES_SINGLE_PART_NAMESPACE")) throw error;
      throw unreadable(location, error.reason, error);
    }
  }
}

function stageTable(beside: TableName, name: string): string {
  return `${schemaIdentifier(beside)}.${identifier(name)}`;
}

function unreadable(location: string, reason: string, cause?: StatementError): StagemergeError {
  const access = location.startsWith("file:")
    ? "Spark must see the stage's folder at the same path; for a cluster on other machines, set `stage.url` to a bucket."
    : "The cluster reads the bucket under its own identity: grant it read access.";
  const connector = location.startsWith("s3:")
    ? " Set `engine.s3Scheme` to the scheme that it knows: s3a, which needs hadoop-aws, or s3."
    : "";
  return new StagemergeError(cause?.kind ?? "engine", `Spark cannot read the staged files in ${location}: ${reason}`, {
    fix: `${access}${connector} For Avro it also needs the spark-avro package.`,
    cause,
  });
}
