// A partition column is in no data file. The log has its value for each file, as text.
import { BECOMES_NULL, NULL_IN_PARTITION } from "../../model/layout.js";
import type { AddFile } from "../../storage/delta/actions.js";
import { literal, render } from "../../storage/duckdb/sql-text.js";
import type { TableColumn } from "./table-version.js";

export type PartitionValues = AddFile["partitionValues"];

/** File systems allow 255 bytes for a name. Readers go by the log, so a folder's name may be cut. */
const MAX_FOLDER_PART = 100;

/** In the order of the partitioning. */
export function partitionColumns(columns: TableColumn[]): TableColumn[] {
  return columns.filter(({ partition }) => partition >= 0).sort((a, b) => a.partition - b.partition);
}

/** A query for the values of these partition columns, with each `file` as its place in `files`. */
export function selectPartitionValues(files: AddFile[], columns: TableColumn[]): string {
  const texts = files.map(({ partitionValues }, file) => ({
    file,
    texts: columns.map(({ stored }) => partitionValues[stored.name] || null),
  }));
  const values = columns.map(({ type, sqlType, alias }, index) => {
    const text = `texts[${index + 1}]`;
    return `${type === "binary" ? `encode(${text})` : `${text}::${sqlType}`} AS ${alias}`;
  });
  return render("partition-values", { values, files: literal(JSON.stringify(texts)) });
}

/** SQL for the text that the log has for a partition column of `source`. It fails where a value would be lost. */
export function partitionText({ name, type, alias }: TableColumn, value = `source.${alias}`): string {
  // Without a zone, Spark would read a time in that of its session.
  if (type === "timestamp") return `strftime(${value}, '%Y-%m-%dT%H:%M:%S.%fZ')`;
  if (type === "float" || type === "double")
    return `replace(replace(replace(${value}::VARCHAR, '-nan', 'nan'), 'nan', 'NaN'), 'inf', 'Infinity')`;
  if (type.startsWith("decimal")) return String.raw`regexp_replace(${value}::VARCHAR, '^(-?)\.', '\10.')`;
  if (type !== "string" && type !== "binary") return `${value}::VARCHAR`;
  const text = type === "binary" ? `decode(${value})` : value;
  const refusal = `error(${literal(`the column ${name} ${BECOMES_NULL}`)})`;
  return `CASE WHEN ${text} IN (${NULL_IN_PARTITION.map(literal).join(", ")}) THEN ${refusal} ELSE ${text} END`;
}

/** The folder of a partition's files, as `day=2026-03-01/`; empty for a table without partitions. */
export function partitionFolder(columns: TableColumn[], values: PartitionValues): string {
  const escaped = (text: string): string =>
    text
      .replace(/[^\w-]/gu, (character) => Buffer.from(character).toString("hex").toUpperCase().replace(/../g, "%$&"))
      .slice(0, MAX_FOLDER_PART)
      .replace(/%.?$/, "");
  return partitionColumns(columns)
    .map(({ stored: { name } }) => `${escaped(name)}=${escaped(values[name] ?? "__HIVE_DEFAULT_PARTITION__")}/`)
    .join("");
}

/** The files of each partition, in the order in which they are given. */
export function byPartition(files: AddFile[]): AddFile[][] {
  const partitions = new Map<string, AddFile[]>();
  for (const file of files) {
    const key = JSON.stringify(Object.entries(file.partitionValues ?? {}).sort());
    const known = partitions.get(key);
    if (known) known.push(file);
    else partitions.set(key, [file]);
  }
  return [...partitions.values()];
}
