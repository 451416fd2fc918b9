import type { Lab } from "../../support/lab.js";

const START = Date.UTC(2026, 2, 1, 9);

/** Writes Debezium's records of the MySQL database `shop`, without schemas, at rising positions. */
export class Binlog {
  private pos = 0;

  /** With `together`, the statement has the position of the one before, as each rename of one RENAME TABLE does. */
  ddl(table: string, ddl: string, together = false) {
    return { source: this.source(table, together), databaseName: "shop", ddl, tableChanges: [] };
  }

  insert(table: string, after: object) {
    return { after, source: this.source(table), op: "c" };
  }

  update(table: string, after: object, before: object | null = null) {
    return { before, after, source: this.source(table), op: "u" };
  }

  delete(table: string, before: object) {
    return { before, source: this.source(table), op: "d" };
  }

  /** A table with the key `id` and the text `v`, and a row for each value. */
  filled(table: string, ...values: string[]) {
    return [
      this.ddl(table, `CREATE TABLE ${table} (id int PRIMARY KEY, v varchar(10))`),
      ...values.map((v, at) => this.insert(table, { id: at + 1, v })),
    ];
  }

  /** The records of one RENAME TABLE. Each pair is `from to`. */
  rename(...pairs: string[]) {
    return pairs.map((pair, at) => {
      const [from, to = ""] = pair.split(" ");
      return this.ddl(to, `RENAME TABLE \`${from}\` TO \`${to}\``, at > 0);
    });
  }

  private source(table: string, together = false) {
    if (!together) this.pos += 100;
    const { pos } = this;
    return {
      connector: "mysql",
      name: "web",
      db: "shop",
      table,
      file: "b.000001",
      pos,
      row: 0,
      ts_ms: START + pos * 10,
    };
  }
}

/** The source columns of every table's live rows, as `1 a`, by the table's name. A kept table is `NAME__replaced`. */
export async function tablesOf(lab: Lab): Promise<Record<string, string[]>> {
  const tables = {};
  for (const { table } of await lab.use((stagemerge) => stagemerge.status())) {
    const rows = await lab.rows(table, ["_cdc_deleted", "_cdc_valid_to"]);
    const live = rows.filter((row) => row._cdc_deleted !== "true" && !row._cdc_valid_to);
    const name = table.split(".")[2].replace(/(?<=__replaced)_.*/, "");
    const texts = live.map(({ _cdc_deleted, _cdc_valid_to, ...row }) => Object.values(row).map(String).join(" "));
    tables[name] = [...(tables[name] ?? []), ...texts].sort();
  }
  return tables;
}
