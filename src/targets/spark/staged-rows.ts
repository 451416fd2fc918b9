import { randomUUID } from "node:crypto";
import type { Column } from "../../model/column.js";
import type { RowFiles } from "../../model/engine.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import type { FormatName, Store } from "../../model/store.js";
import type { TableName } from "../../model/table-name.js";
import { hadoopPath, type S3Scheme } from "./hadoop-url.js";
import type { Session } from "./session.js";
import { identifier, literal, schemaIdentifier, sql, text } from "./sql.js";
import { failedWith, StatementError } from "./statement-error.js";
import type { Attempts } from "./ways.js";

export interface StagedRowsOptions {
  format: FormatName;
  store: Pick<Store, "locate">;
  /** AIDP is known to read a bucket through external tables only. Elsewhere a temporary view costs less. */
  prefersTable: boolean;
  s3Scheme?: S3Scheme;
}

export const THROUGH_TABLE = "an external stage table";
export const THROUGH_VIEW = "a temporary view";
const THROUGH_PATH = "the files' path";

export const VIEW = "_stage_rows";
const STAGE_TABLE = /^_stage_(\d{13})_[\da-f]{32}$/;

/** Longer than any statement runs. */
const LEFTOVER_AGE_MS = 86_400_000;

/** The SQL for the staged rows, and the table to drop afterwards if there is one. */
interface Exposed {
  source: string;
  table?: string;
}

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
    const named = files.areDataFiles && files.columns.map(({ name, type }) => ({ name: identifier(name), type }));
    const exposed = await this.expose(session, table, files, named || columns);
    try {
      if (!named) return await work(exposed.source);
      const numbered = named.map((column, index) => `${column.name} AS c${index}`).join(", ");
      return await work(sql("as-merge-rows", { columns: numbered, source: exposed.source }));
    } finally {
      await this.drop(session, exposed);
    }
  }

  /** Drops the stage tables that a crash left in this table's schema. */
  async dropLeftovers(session: Session, table: TableName): Promise<void> {
    if (!this.options.prefersTable && session.ways.otherWay("staged rows")?.way !== THROUGH_TABLE) return;
    for (const { tableName } of await session.records(sql("show-stage-tables", { schema: schemaIdentifier(table) }))) {
      const [name, created] = STAGE_TABLE.exec(tableName ?? "") ?? [];
      if (name && Number(created) < Date.now() - LEFTOVER_AGE_MS) {
        await session.run(sql("drop-external-table", { name: stageTable(table, name) }));
      }
    }
  }

  /** Begins with the way that worked last, so that a cluster is not sent a statement to refuse before each merge. */
  private async expose(session: Session, table: TableName, files: RowFiles, columns: Column[]): Promise<Exposed> {
    const { format, store, prefersTable, s3Scheme } = this.options;
    const location = store.locate(files.folder);
    const path = hadoopPath(location, s3Scheme);
    const stored = columns.map(({ name, type }) => ({ name, type: /^(tiny|small)int$/.test(type) ? "int" : type }));
    const values = { columns: stored.map(({ name, type }) => `${name} ${type}`), format, location: text(path) };
    const through = (exposed: Exposed, statement?: string) => async (): Promise<Exposed> => {
      try {
        if (statement) await session.run(statement);
        // Spark reads a folder that lacks a file, or all of them, without complaint.
        const [[count] = []] = await session.rows(sql("count", { source: exposed.source }));
        if (Number(count) === files.rowCount) return exposed;
        throw unreadable(location, `it finds ${count} of ${files.rowCount} rows`);
      } catch (error) {
        await this.drop(session, exposed);
        if (!(error instanceof StatementError) || error.has("REQUIRES_SINGLE_PART_NAMESPACE")) throw error;
        throw unreadable(location, error.reason, error);
      }
    };

    const name = stageTable(table, `_stage_${Date.now()}_${randomUUID().replaceAll("-", "")}`);
    const casts = stored.map(({ name, type }) => `CAST(${name} AS ${type}) AS ${name}`);
    const ways: Attempts<Exposed> = {
      [THROUGH_TABLE]: through({ source: name, table: name }, sql("create-stage-table", { ...values, name })),
      [THROUGH_VIEW]: through({ source: VIEW }, sql("create-stage-view", { ...values, name: VIEW })),
      [THROUGH_PATH]: through({ source: sql("select-files", { columns: casts, format, location: identifier(path) }) }),
    };
    const first = session.ways.otherWay("staged rows")?.way ?? (prefersTable ? THROUGH_TABLE : THROUGH_VIEW);
    // A table over a folder that is gone would make the folder again.
    const isGone = ({ cause }: StagemergeError): boolean => failedWith(cause, "PATH_NOT_FOUND");
    return session.ways.first("staged rows", { [first]: ways[first] as Attempts<Exposed>[string], ...ways }, isGone);
  }

  /** If the cluster is lost here, `dropLeftovers` does it later. If it refuses, such tables must not pile up. */
  private async drop(session: Session, { table }: Exposed): Promise<void> {
    if (!table) return;
    await session.run(sql("drop-external-table", { name: table })).catch((error: unknown) => {
      if (isKind(error, "engine")) session.ways.note("staged rows", THROUGH_VIEW, error);
    });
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
