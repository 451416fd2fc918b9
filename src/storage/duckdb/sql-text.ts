import { quoted, type SqlValues, sqlTemplate } from "../../model/sql-template.js";

/** A statement from sql/embedded, with its places filled. One that has a place for more `options` may do without. */
export function render(name: string, values: SqlValues): string {
  return sqlTemplate(`embedded/${name}`, { options: "", ...values });
}

export function literal(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

/** Quotes a path for DuckDB's readers, which would otherwise take it for a glob pattern. */
export function pathLiteral(path: string): string {
  return literal(path.replace(/[*?[]/g, "[$&]"));
}

export interface ScannedColumn {
  /** Its name in the files, or its field id where they are read by that. */
  name: string;
  alias: string;
  sqlType: string;
}

/** A query for these columns of Parquet files. `file` is the place of a row's file in `paths`, `file_row` its own in that. */
export function scan(paths: string[], columns: ScannedColumn[], { byFieldId = false } = {}): string {
  if (paths.length === 0) {
    const nulls = columns.map(({ alias, sqlType }) => `NULL::${sqlType} AS ${quoted(alias)}`);
    return `SELECT ${nulls.join(", ")}, 0 AS file, 0 AS file_row WHERE false`;
  }
  const schema = Object.fromEntries(columns.map(({ name, alias, sqlType }) => [name, { name: alias, type: sqlType }]));
  return render("scan", {
    paths: paths.map(pathLiteral),
    schema: literal(JSON.stringify(schema)),
    keyType: byFieldId ? "INTEGER" : "VARCHAR",
  });
}

/** A Parquet file's own columns, for a FROM clause. A folder such as day=1 must not add one. */
export function parquetFiles(...paths: string[]): string {
  return `read_parquet([${paths.map(pathLiteral).join(", ")}], hive_partitioning = false)`;
}

export const INSTANT = "TIMESTAMP WITH TIME ZONE";

/** Selects a value so that a time without a zone does not become a `Cell`, which is in UTC. */
export function withoutZone(value: string, sqlType: string): string {
  return sqlType === "TIMESTAMP" ? `${value}::VARCHAR` : value;
}
