import type { Cell } from "../../model/column.js";
import type { Engine } from "../../model/engine.js";
import { StagemergeError } from "../../model/errors.js";
import type { SqlValues } from "../../model/sql-template.js";
import { partsOf, type TableName } from "../../model/table-name.js";
import { listed } from "../../storage/stores/bulk.js";
import { hadoopUrl, type S3Scheme } from "./hadoop-url.js";
import { identifier, schemaIdentifier, sql, tableIdentifier, text } from "./sql.js";
import { failedWith } from "./statement-error.js";

const FILES_ARE_GONE = ["DELTA_PATH_DOES_NOT_EXIST", "DELTA_TABLE_NOT_FOUND", "DELTA_MISSING_DELTA_TABLE"];

export interface CatalogEntry {
  /** As `placeAt` gives it. A view has none. */
  place: string | undefined;
  /** Dropping an external table leaves its files. */
  isExternal: boolean;
}

/** The names in Spark's catalog, for Delta tables that are written without Spark. */
export class SparkCatalog {
  constructor(
    readonly engine: Engine,
    private readonly s3Scheme?: S3Scheme,
  ) {}

  /** Undefined if the name is free. */
  async entryOf(table: TableName): Promise<CatalogEntry | undefined> {
    try {
      const rows = await this.run("describe-extended", { table: tableIdentifier(table) });
      // The columns come first, and one of them may be called Location.
      const details = rows.slice(rows.findIndex(([name]) => name === "# Detailed Table Information"));
      const detail = (name: string): string | undefined => details.find(([key]) => key === name)?.[1] ?? undefined;
      const location = detail("Location");
      return { place: location && plain(location), isExternal: detail("Type") === "EXTERNAL" };
    } catch (error) {
      if (failedWith(error, "TABLE_OR_VIEW_NOT_FOUND", "SCHEMA_NOT_FOUND")) return undefined;
      if (failedWith(error, ...FILES_ARE_GONE)) return this.entryWithoutFiles(table);
      throw error;
    }
  }

  /** Gives a free name to the Delta table that a store locates at `location`, and proves that Spark reads that table. */
  async add(table: TableName, { id, location }: { id: string; location: string }): Promise<void> {
    const url = hadoopUrl(location, this.s3Scheme);
    await this.run("create-schema", { schema: schemaIdentifier(table) });
    await this.run("create-external-delta", { table: tableIdentifier(table), location: text(url) });
    if ((await this.engine.describe(table))?.id === id) return;
    // Where Spark finds no table, as on a disk of its own, it makes an empty one.
    const entry = await this.entryOf(table);
    if (entry?.isExternal && entry.place === placeAt(location)) await this.remove(table);
    throw new StagemergeError("engine", `Spark does not find the table at ${url}`, {
      fix: "Keep the lake in a bucket that the cluster can read: `stagemerge move --lake URL` takes it there.",
    });
  }

  /** Only for an external table. */
  async remove(table: TableName): Promise<void> {
    await this.run("drop-table", { table: tableIdentifier(table) });
  }

  /** Within its schema. */
  async rename(table: TableName, to: TableName): Promise<void> {
    const name = partsOf(to).slice(1).map(identifier).join(".");
    await this.run("rename-table", { table: tableIdentifier(table), name });
  }

  /** Delta describes no table whose log is gone, but the catalog still says where it was. */
  private async entryWithoutFiles(table: TableName): Promise<CatalogEntry> {
    const [row] = await this.run("show-table", { schema: schemaIdentifier(table), name: text(partsOf(table)[2]) });
    const information = row?.at(-1) ?? "";
    const location = /^Location: (.*)$/m.exec(information)?.[1];
    return {
      place: location && plain(decodeURIComponent(location)),
      isExternal: /^Type: EXTERNAL$/m.test(information),
    };
  }

  private async run(statement: string, values: SqlValues): Promise<Cell[][]> {
    return listed((await this.engine.query(sql(statement, values))).rows);
  }
}

/** One spelling of what a store locates, and of Spark's name for it: a local path, or a URL as the settings take it. */
export function placeAt(location: string): string {
  return plain(hadoopUrl(location));
}

function plain(url: string): string {
  return url
    .replace(/^file:\/+/, "/")
    .replace(/^s3[an]:/, "s3:")
    .replace(/\/+$/, "");
}
