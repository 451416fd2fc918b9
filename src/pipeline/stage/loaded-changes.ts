// Makes ordinary changes of loaded rows, for all that cannot work on whole columns: a fold, a replay, a listing.

import { parsedImage } from "../../model/change.js";
import type { Cell } from "../../model/column.js";
import { LINE_NUMBER, type LoadedColumn, NOT_FINITE, type RowsLayout } from "../../model/loaded-rows.js";
import { type StagedChange, withRank } from "../../model/staged-change.js";
import { stringifyExact } from "../../model/values/exact-json.js";
import { TextSlice } from "../../model/values/text-slice.js";
import { resultPages } from "../../storage/duckdb/cells.js";
import { scratchFile, withScratchFolder } from "../../storage/duckdb/shared-database.js";
import { parquetFiles, withoutZone } from "../../storage/duckdb/sql-text.js";
import { ChangeColumns } from "./change-columns.js";

/** A column of the file, under the name that its values are staged with. */
export interface NamedColumn extends LoadedColumn {
  name: string;
  /** Its name in the file. */
  stored: string;
}

export function namedColumns(standIn: StagedChange, { columns }: RowsLayout): NamedColumn[] {
  return Object.entries(parsedImage(standIn.after)).map(([name, number]) => ({
    ...(columns[number as number] as LoadedColumn),
    name,
    stored: `c${number}`,
  }));
}

/** Returns what spells a row's cells, which are in the order of `columns`, as an image. */
export function imageWriter(columns: NamedColumn[]): (cells: Cell[]) => TextSlice {
  const labels = columns.map(({ name }, at) => `${at === 0 ? "" : ","}${JSON.stringify(name)}:`);
  const areTexts = columns.map(({ spelling }) => spelling === "text");
  return (cells) => {
    let json = "{";
    for (let at = 0; at < labels.length; at++) {
      const cell = cells[at] ?? null;
      json += labels[at] + (cell === null || areTexts[at] || NOT_FINITE.test(cell) ? stringifyExact(cell) : cell);
    }
    return new TextSlice(Buffer.from(`${json}}`));
  };
}

/** Replaces each stand-in by its rows, which are in `file`. */
export function loadedChanges(standIns: ChangeColumns, layout: RowsLayout, file: Buffer): Promise<ChangeColumns> {
  const columns = namedColumns(standIns.at(0), layout);
  const imageOf = imageWriter(columns);
  const selected = [...columns.map(({ stored, sqlType }) => withoutZone(stored, sqlType)), "line_offset"];
  return withScratchFolder(async (database, folder) => {
    const sql = `SELECT ${selected.join(", ")} FROM ${parquetFiles(await scratchFile(folder, "rows.parquet", file))}`;
    return database.withConnection(async (connection) => {
      const changes = new ChangeColumns(standIns.batch);
      const origins = originsOf(standIns, layout);
      for await (const page of resultPages(await connection.stream(sql))) {
        for (const cells of page) {
          const { change, place, stem } = origins.next().value as Origin;
          const offset = cells[columns.length];
          change.after = imageOf(cells);
          change.place = offset === null ? place : stem + (changes.length + Number(offset));
          changes.append(change);
        }
      }
      return changes;
    });
  });
}

interface Origin {
  /** A copy of the stand-in, which is filled in for each row in turn. */
  change: StagedChange;
  place: string;
  /** The place without its line number. */
  stem: string;
}

/** Gives each row's origin, which the rows of a segment share. */
function* originsOf(standIns: ChangeColumns, { segments }: RowsLayout): Iterator<Origin> {
  for (const [index, count] of segments.entries()) {
    const standIn = standIns.at(index);
    const { place } = standIn;
    const origin = { change: withRank(standIn, standIn), place, stem: place.replace(LINE_NUMBER, "") };
    for (let row = 0; row < count; row++) yield origin;
  }
}
