import type { Cell } from "../../model/column.js";
import type { CopyTable } from "../../model/copy.js";
import type { Engines } from "../../model/engines.js";
import { sqlFile } from "../../model/sql-template.js";
import { partsOf, type TableName } from "../../model/table-name.js";

const PAGE_ROWS = 2048;

/** Reads every row of one version of a Delta table, in pages, with the columns of its copy. */
export async function* deltaRows(
  engine: Engines,
  table: TableName,
  version: number,
  { columns, keys }: CopyTable,
): AsyncIterable<Cell[][]> {
  const { quote, atVersion, splitRows } = engine.capabilitiesOf(table);
  const from = { table: `${partsOf(table).map(quote).join(".")} ${atVersion(version)}`, live: "true" };
  const query = async (name: string, values: Record<string, string> = {}): Promise<AsyncIterable<Cell[]>> =>
    (await engine.query(sqlFile(`verify/${name}`, { ...from, ...values }), table)).rows;

  let slices = ["true"];
  if (splitRows) for await (const [count] of await query("count")) slices = splitRows(Number(count), keys.map(quote));
  const selected = columns.map(({ name }) => quote(name)).join(", ");
  let page: Cell[][] = [];
  for (const slice of slices) {
    for await (const row of await query("rows", { columns: selected, slice })) {
      if (page.push(row) < PAGE_ROWS) continue;
      yield page;
      page = [];
    }
  }
  if (page.length > 0) yield page;
}
