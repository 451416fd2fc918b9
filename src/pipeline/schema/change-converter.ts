import type { Operation } from "../../model/change.js";
import type { Cell } from "../../model/column.js";
import { MODES } from "../../model/modes.js";
import { findByName } from "../../model/names.js";
import type { Ordered } from "../../model/rank.js";
import { estimatedBytes, type StagedChange, transactionOf, whereIs } from "../../model/staged-change.js";
import { ConversionError } from "../../model/types/to-cell.js";
import { stringifyExact } from "../../model/values/exact-json.js";
import type { Value } from "../../model/values/value.js";
import type { TimeMode } from "../../settings/format-settings.js";
import type { CellReader } from "./cell-reader.js";
import { Hold } from "./hold.js";
import { ImageCursor } from "./image-cursor.js";
import type { CheckedImage } from "./image-pattern.js";
import { type Key, keyOf } from "./keys.js";
import type { LazyCells } from "./lazy-cells.js";
import { PatternCache } from "./pattern-cache.js";
import type { Cells, SchemaColumn } from "./schema.js";
import type { SchemaBuilder } from "./schema-builder.js";
import { readSentValue } from "./sent-values.js";
import { inForce } from "./stated-types.js";

const LONGEST_QUOTED_VALUE = 80;

/** A change in the table's terms: converted cells under today's columns, and its key. */
export interface TypedChange extends Ordered {
  operation: Operation;
  key: Key;
  /** Set on a key change only: the key that the row had. */
  from: Key | undefined;
  cells: LazyCells;
  /** The last number of the rank, if that orders the changes of one position. */
  ordinal: string | undefined;
  half: boolean;
  snapshot: boolean;
  /** The transaction of what may be a key change. */
  xid: string | undefined;
  position: string | undefined;
  commitNumber: string | undefined;
  time: number | undefined;
  estimatedBytes: number;
}

interface ConverterOptions {
  /** Whether a column that was removed from the table comes back, as it does in a re-merge. */
  restoresColumns: boolean;
  declaredKeys: string[] | undefined;
  timeMode: TimeMode;
}

/** Turns staged changes, whose images are JSON text, into typed changes. The schema grows as they need. */
export class ChangeConverter {
  private readonly image = new ImageCursor();
  private readonly patterns: PatternCache;
  private keyColumns: SchemaColumn[] = [];

  constructor(
    private readonly builder: SchemaBuilder,
    private readonly reader: CellReader,
    private readonly options: ConverterOptions,
  ) {
    this.patterns = new PatternCache(builder, reader.timeZone);
  }

  /** Converts changes; `isNew` is false in a replay. If any does not fit, it holds the table and names all such as blocking. */
  convertAll(changes: StagedChange[], isNew: boolean): TypedChange[] {
    const { keys, columns } = this.builder.schema;
    if (keys.join() !== this.keyColumns.map(({ id }) => id).join()) this.patterns.forget();
    this.keyColumns = keys.flatMap((id) => columns.filter((column) => column.id === id));
    const typed: TypedChange[] = [];
    const blocking: StagedChange[] = [];
    let first: Hold | undefined;
    for (const change of changes) {
      try {
        if (this.builder.readShape(change.shape, change)) this.patterns.forget();
        if (change.operation !== "ddl" && !this.isUnloggedSweep(change)) typed.push(this.convert(change, isNew));
      } catch (error) {
        if (!(error instanceof Hold)) throw error;
        first ??= error;
        if (error.blocking.length > 0) blocking.push(change);
      }
    }
    if (first) throw new Hold(first.message, first.fix as string, blocking);
    return typed;
  }

  /** The truncate that goes before a second snapshot was never made at the source, so it is no row of an `append` table. */
  private isUnloggedSweep({ operation, snapshot }: StagedChange): boolean {
    return snapshot && operation === "truncate" && !MODES[this.builder.schema.mode].keyed;
  }

  private convert(change: StagedChange, isNew: boolean): TypedChange {
    const { operation, rank, ordinal, batch, index, half, snapshot, position, commitNumber, time } = change;
    const { mode, nextId } = this.builder.schema;
    if (MODES[mode].keepsVersions && time === undefined && !snapshot) {
      throw new Hold(
        `the record at ${whereIs(change)} has no commit time, which \`mode: history\` needs`,
        "Have the source send op_ts.",
        [change],
      );
    }
    const cells: Cells = new Array(nextId);
    const image =
      operation !== "delete" ? change.after : MODES[mode].keyed ? undefined : (change.before ?? change.after);
    if (!MODES[mode].keyed && operation === "update") this.readKeyOfAppended(cells, change);
    const checked = image === undefined ? undefined : this.readImage(image, cells, change, isNew);

    const typed: TypedChange = {
      rank,
      ordinal,
      batch,
      index,
      operation,
      key: null,
      from: undefined,
      cells: checked ?? cells,
      half,
      snapshot,
      xid: undefined,
      position,
      commitNumber,
      time,
      estimatedBytes: estimatedBytes(change),
    };
    if (!MODES[mode].keyed) Object.assign(typed, { half: false, key: appendedKey(change) });
    else if (operation !== "truncate") this.setKeys(typed, cells, change);
    if (image !== undefined) this.fillLaterColumns(cells, change);
    return typed;
  }

  /** Sets the image's cells; or only those of its key, if the rest can wait. */
  private readImage(text: string, cells: Cells, change: StagedChange, isNew: boolean): CheckedImage | undefined {
    const pattern = this.patterns.for(text, change);
    const checked = pattern?.check(text, cells);
    if (checked) return checked;
    const isRead = pattern?.read(text, cells);
    if (!isRead) this.convertImage(text, cells, change, isNew);
    return undefined;
  }

  private convertImage(text: string, cells: Cells, change: StagedChange, isNew: boolean): void {
    const { image } = this;
    let columns = 0;
    for (image.open(text); image.next(); columns++) {
      const column = this.builder.columnFor(image.name, change);
      if (!column) continue;
      if (column.lost && this.options.restoresColumns) column.lost = undefined;
      if (!column.lost) cells[column.id] = this.cell(column, image.value, change);
      else if (isNew) throw lostColumn(column, change);
    }
    this.patterns.learn(text, columns, change);
  }

  /** The source gave a column's default to the rows that it had when the column was added. */
  private fillLaterColumns(cells: Cells, change: StagedChange): void {
    if (this.builder.schema.log.length === 0) return;
    for (const { id, fill } of this.columnsAddedAfter(change)) if (cells[id] === undefined) cells[id] = fill;
  }

  private columnsAddedAfter(change: StagedChange): SchemaColumn[] {
    return this.builder
      .eventsAfter(change)
      .flatMap((event) => (event.kind === "add" && this.builder.columnOf(event)) || []);
  }

  /** An update may have its key in the before image alone, and its row must still say which row it was. */
  private readKeyOfAppended(cells: Cells, change: StagedChange): void {
    const keys = this.options.declaredKeys ?? change.shape?.keys ?? [];
    for (this.image.open(keys.length > 0 ? (change.before ?? "{}") : "{}"); this.image.next(); ) {
      const { name, value } = this.image;
      const column = findByName(keys, name, String) && this.builder.columnFor(name, change);
      if (column) cells[column.id] = this.cell(column, value, change);
    }
  }

  /** Sets a change's key, and its old key if that differs. A key part that one image lacks comes from the other. */
  private setKeys(typed: TypedChange, cells: Cells, change: StagedChange): void {
    const old = this.keyCellsIn(change.before, change);
    const fallback =
      change.operation === "delete" && old.includes(undefined) ? this.keyCellsIn(change.after, change) : old;
    const key = this.keyColumns.map((column, part) => {
      let cell = cells[column.id];
      if (cell === undefined) cell = old[part];
      if (cell === undefined) cell = fallback[part];
      if (cell === undefined) cell = this.keyPartAddedLater(column, change);
      cells[column.id] = cell;
      return cell;
    });
    typed.key = keyOf(key);
    if (change.operation === "update" && old.some((cell, part) => cell !== undefined && cell !== key[part])) {
      typed.from = keyOf(old.map((cell, part) => (cell === undefined ? (key[part] as Cell) : cell)));
    }
    if (typed.from !== undefined || typed.half) typed.xid = transactionOf(change);
  }

  private keyPartAddedLater(column: SchemaColumn, change: StagedChange): Cell {
    if (this.columnsAddedAfter(change).includes(column)) return column.fill ?? null;
    throw keyless(column, change);
  }

  /** Reads an image's key cells, in the key's order. It reads no further than the last of them. */
  private keyCellsIn(text: string | undefined, change: StagedChange): (Cell | undefined)[] {
    const { image, keyColumns } = this;
    const cells = keyColumns.map((): Cell | undefined => undefined);
    for (image.open(text ?? "{}"); cells.includes(undefined) && image.next(); ) {
      const name = this.builder.nameToday(image.name, change);
      const part = keyColumns.findIndex(({ source }) => source === name);
      if (part >= 0) cells[part] = this.cell(keyColumns[part] as SchemaColumn, image.value, change);
    }
    return cells;
  }

  /** The source gave its floats all their digits when it made the column a double. */
  private wasFloat(column: SchemaColumn, change: StagedChange): boolean {
    if (column.widenedFrom !== "float" || column.type !== "double") return false;
    const sent = change.shape?.types?.find(([name]) => this.builder.nameToday(name, change) === column.source)?.[1];
    return (sent ?? inForce(column.stated, change.rank)?.type) === "float";
  }

  private cell(column: SchemaColumn, value: Value, change: StagedChange): Cell {
    const isUntyped = column.stated !== undefined && hasSentValues(change);
    const plain = isUntyped
      ? readSentValue(this.builder.schema, column, value, change.rank, this.options.timeMode)
      : value;
    const cell = plain instanceof ConversionError ? plain : this.reader.read(column, plain);
    if (!(cell instanceof ConversionError))
      return cell !== null && this.wasFloat(column, change) ? String(Math.fround(Number(cell))) : cell;
    const text = stringifyExact(value);
    const quoted = text.length > LONGEST_QUOTED_VALUE ? `${text.slice(0, LONGEST_QUOTED_VALUE)}…` : text;
    throw new Hold(
      `column ${column.source} is ${column.type}, and the value ${quoted} at ${whereIs(change)} ${cell.reason}`,
      `Declare ${column.source} under \`types\` in the table's \`map\` entry, as ${cell.advice}.`,
      [change],
    );
  }
}

/** Whether the values are still in Debezium's encodings. A record's schema makes them plain, and so does an initial load. */
function hasSentValues({ shape, snapshot, position }: StagedChange): boolean {
  return !shape?.types && !(snapshot && position === undefined);
}

/** In an `append` table each change has a key of its own. Only a repeat of a snapshot row shares one, to be folded beside it. */
function appendedKey({ snapshot, position, place, batch, index }: StagedChange): Key {
  return snapshot && position !== undefined ? `${position}@${place}` : `${batch}.${index}`;
}

function keyless(column: SchemaColumn, change: StagedChange): Hold {
  return new Hold(
    `the ${change.operation} at ${whereIs(change)} lacks the key column ${column.source}`,
    "Have the source log the key columns of every change, or choose other `keys`.",
    [change],
  );
}

function lostColumn(column: SchemaColumn, change: StagedChange): Hold {
  return new Hold(
    `the record at ${whereIs(change)} has the column ${column.source}, which was removed from the table`,
    "Run `stagemerge remerge` on the table to bring it back from the kept batches, or drop the table and load it afresh with `stagemerge snapshot --replace`.",
  );
}
