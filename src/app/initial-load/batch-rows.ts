import type { EncodedRows } from "../../model/loaded-rows.js";
import type { TextColumn } from "../../model/values/text-column.js";
import { LARGE_ARRAY, showsTrait } from "../../pipeline/stage/checks/risky-values.js";
import type { SourceColumn } from "../../sources/database/source-rows.js";
import type { Segment } from "../../sources/segments/segment.js";
import { TextRows } from "../../sources/segments/text-rows.js";
import { fileFormat } from "../../storage/files/file-format.js";
import { copyRanges, type RowRange, type RowsFile } from "./copy-ranges.js";

/** One statement copies a batch, and takes memory for each file that it reads. */
const MOST_FILES = 256;

/** Collects the segments of an open batch, which are all of one kind, and makes one Parquet file of them. */
export class BatchRows {
  weight = 0;
  private readonly segments: number[] = [];
  private readonly ranges: RowRange[] = [];
  private texts: TextRows | undefined;

  constructor(
    private readonly columns: SourceColumn[],
    private readonly fullWeight: number,
  ) {}

  get isFull(): boolean {
    return this.weight >= this.fullWeight || this.ranges.length >= MOST_FILES;
  }

  add({ rows, count, weight }: Segment): void {
    this.segments.push(count);
    this.weight += weight;
    const last = this.ranges.at(-1);
    if ("addTo" in rows) {
      // Growing the columns would make as much garbage again as their texts do. The last segment overfills the batch.
      this.texts ??= new TextRows(this.columns, Math.ceil(count * (2 + this.fullWeight / weight)));
      rows.addTo(this.texts);
    } else if (last?.file === rows.file) last.end += count;
    else this.ranges.push({ file: rows.file, start: rows.first, end: rows.first + count });
  }

  async encode(): Promise<EncodedRows> {
    const { segments, weight, ranges, texts } = this;
    const { bytes, columns, hasArrays } = await (texts ? writeTexts(texts) : copyRanges(ranges));
    const traits = this.columns.flatMap(({ name }, index) => (hasArrays[index] ? [[name, "large arrays"]] : []));
    return { bytes, columns, segments, weight, traits: traits.length > 0 ? Object.fromEntries(traits) : undefined };
  }
}

async function writeTexts({ columns, lineOffsets }: TextRows): Promise<RowsFile> {
  const named = columns.map(({ texts }, index): [string, TextColumn] => [`c${index}`, texts]);
  return {
    bytes: await (await fileFormat("parquet")).writeText(new Map([...named, ["line_offset", lineOffsets]])),
    columns: columns.map(({ spelling }) => ({ sqlType: "VARCHAR", spelling })),
    hasArrays: columns.map(({ texts, spelling }) => spelling === "text" && hasLargeArray(texts)),
  };
}

function hasLargeArray(texts: TextColumn): boolean {
  for (let row = 0; row < texts.length; row++) {
    const text = texts.slice(row);
    if (text && text.length >= LARGE_ARRAY && showsTrait(String(text))) return true;
  }
  return false;
}
