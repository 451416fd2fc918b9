import { basename, dirname } from "node:path";
import { text } from "../../src/targets/spark/sql.js";
import { type Column, columnsOf } from "../workload/columns.js";
import { type Contender, secondsOf } from "./contender.js";
import { SparkTables } from "./spark.js";

/** The usual hand-written job: read JSON, keep each key's last change, MERGE into a default table, below `location` if given. */
export function notebook(url: string, merges: "a batch" | "for all" = "a batch", location?: string): Contender {
  return {
    name: `notebook, one MERGE ${merges}`,
    async start(data) {
      const columns = columnsOf(data.workload);
      const tables = await SparkTables.open(url, data, location);
      for (const table of tables.names) {
        await tables.session.run(`CREATE TABLE ${table} (${definitions(columns)}) USING delta`);
        await tables.fill(table);
      }
      return {
        load: (files) =>
          secondsOf(async () => {
            for (const group of merges === "for all" ? [files] : files.map((file) => [file]))
              for (const statement of statements(tables.names, columns, group)) await tables.session.run(statement);
          }),
        check: () => tables.check(),
        close: () => tables.drop(),
      };
    },
  };
}

/** The schema is given, so that the JSON is parsed once; for many tables, it is then kept in memory. */
function statements(tables: string[], columns: Column[], files: string[]): string[] {
  const path = `${dirname(files[0] as string)}/{${files.map((file) => basename(file)).join(",")}}`;
  const read = `CREATE OR REPLACE TEMPORARY VIEW changes (
      \`table\` string, op_type string, pos string, before struct<ID bigint>, after struct<${definitions(columns)}>
    ) USING json OPTIONS (path ${text(path)})`;
  const merges = tables.map((table) => merge(table, columns));
  return tables.length === 1 ? [read, ...merges] : [read, "CACHE TABLE changes", ...merges, "UNCACHE TABLE changes"];
}

function merge(table: string, columns: Column[]): string {
  const names = columns.map(({ name }) => name);
  return `MERGE INTO ${table} AS t
    USING (
      SELECT key, op_type, after.* FROM (
        SELECT coalesce(after.ID, before.ID) AS key, op_type, after,
          row_number() OVER (PARTITION BY coalesce(after.ID, before.ID) ORDER BY pos DESC) AS age
        FROM changes WHERE \`table\` = 'SHOP.${table.split(".").at(-1)?.toUpperCase()}'
      ) WHERE age = 1
    ) AS s
    ON t.ID = s.key
    WHEN MATCHED AND s.op_type = 'D' THEN DELETE
    WHEN MATCHED THEN UPDATE SET ${names.map((name) => `${name} = s.${name}`).join(", ")}
    WHEN NOT MATCHED AND s.op_type <> 'D' THEN INSERT (${names.join(", ")})
      VALUES (${names.map((name) => `s.${name}`).join(", ")})`;
}

function definitions(columns: Column[]): string {
  return columns.map(({ name, type }) => `${name} ${type}`).join(", ");
}
