import { basename, dirname, resolve } from "node:path";
import { StagemergeError } from "../../model/errors.js";
import { formatSourceTable, type SourceTable } from "../../model/table-name.js";
import { parseSourceTable } from "../decode/table-names.js";
import { findFiles } from "../files/find-files.js";

const EXPORT = /\.(csv|tsv|txt|dsv|parquet)$/i;

interface FoundExport {
  table: SourceTable;
  paths: string[];
}

/** The files in `paths` and in the folders among them. A pipe is refused, since an export is read more than once. */
export async function exportFiles(paths: string[]): Promise<string[]> {
  const { files } = await findFiles(paths, []);
  const stream = files.find(({ location }) => location === undefined);
  if (stream || files.length === 0) {
    const cause = stream ? `${stream.name} can be read only once` : `There is no file in ${paths.join(", ")}`;
    throw new StagemergeError("input", cause, { fix: "Give CSV or Parquet files, or folders that hold them." });
  }
  return [...new Map(files.map(({ name, location }) => [location, name])).values()];
}

/** Groups files by table. Unless `table` is given, a file or else its folder must be named SCHEMA.TABLE. */
export async function findExports(paths: string[], table: string | undefined): Promise<FoundExport[]> {
  const found = new Map<string, FoundExport>();
  for (const path of await exportFiles(paths)) {
    const source = table === undefined ? tableOf(path) : parseSourceTable(table);
    if (!source) {
      throw new StagemergeError("config", `Cannot tell which source table ${path} holds`, {
        fix: "Give --table SCHEMA.TABLE, or name the file or its folder so: SHOP.ITEM.csv, SHOP.ITEM/part-1.parquet.",
      });
    }
    const id = formatSourceTable(source);
    found.set(id, { table: source, paths: [...(found.get(id)?.paths ?? []), path] });
  }
  return [...found.values()];
}

/** The dots in a name such as part-0.c000.snappy.parquet do not separate a schema from a table. */
function tableOf(path: string): SourceTable | undefined {
  const file = basename(path).replace(EXPORT, "");
  return parseSourceTable(file.startsWith("part-") || !file.includes(".") ? basename(dirname(resolve(path))) : file);
}
