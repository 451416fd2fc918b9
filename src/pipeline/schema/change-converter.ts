import { columnNames, type Operation } from "../../model/change.js";
import type { Cell } from "../../model/column.js";
import { MODES } from "../../model/modes.js";
import { compareRanks, type Ordered } from "../../model/rank.js";
import { cellOf } from "../../model/raw-cell.js";
import { shardOf } from "../../model/shards.js";
import { estimatedBytes, type StagedChange, transactionOf, whereIs } from "../../model/staged-change.js";
import type { CellReader } from "./cell-reader.js";
import { type Crossing, withCrossing } from "./crossing.js";
import { fillIn } from "./defaults.js";
import { Hold } from "./hold.js";
import { type ImageOptions, ImageReader } from "./image-reader.js";
import { setContentKeys } from "./keyless.js";
import { type Key, keyOf } from "./keys.js";
import { type LazyCells, overlay, PackedCells } from "./lazy-cells.js";
import { type ColumnEvent, ofPresentTable, type SchemaColumn } from "./schema.js";
import type { SchemaBuilder } from "./schema-builder.js";
import { shardColumn, shardName } from "./shard-column.js";
import { occurrenceIn } from "./shard-events.js";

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
  crossing?: Crossing;
}

interface ConverterOptions extends ImageOptions {
  declaredKeys: string[] | undefined;
}

/** Turns staged changes, whose images are JSON text, into typed changes. The schema grows as they need. */
export class ChangeConverter {
  private images: ImageReader;
  private keyColumns: SchemaColumn[] = [];
  private shardId: number | undefined;

  constructor(
    private readonly builder: SchemaBuilder,
    private readonly reader: CellReader,
    private readonly options: ConverterOptions,
  ) {
    this.images = new ImageReader(builder, reader, options);
  }

  /** Converts changes; `isNew` is false in a replay. If any does not fit, it holds the table and names all such as blocking. */
  convertAll(changes: StagedChange[], isNew: boolean): TypedChange[] {
    this.begin();
    const { hasCopies } = MODES[this.builder.schema.mode];
    const typed: TypedChange[] = [];
    const blocking: StagedChange[] = [];
    let first: Hold | undefined;
    for (const change of ofPresentTable(this.builder.schema, changes)) {
      try {
        this.builder.readShape(change.shape, change);
        if (change.operation === "ddl" || this.isUnloggedSweep(change)) continue;
        if (change.proviso === "blank") this.convert(change, false);
        else if (hasCopies) typed.push(...this.byContent(change, isNew));
        else typed.push(withCrossing(this.convert(change, isNew), change, this.builder.schema, this.images));
      } catch (error) {
        if (!(error instanceof Hold)) throw error;
        first ??= error;
        if (error.blocking.length > 0) blocking.push(change);
      }
    }
    if (first) throw new Hold(first.message, first.fix as string, blocking);
    if (hasCopies) setContentKeys(this.builder.schema, typed);
    const lastDelete = isNew && changes.findLast(({ operation, snapshot }) => operation === "delete" && !snapshot);
    if (lastDelete) this.builder.noteDeleted(columnNames(lastDelete.before), lastDelete);
    return typed;
  }

  /** A DDL may have changed the columns since the last conversion. */
  private begin(): void {
    const { keys, columns } = this.builder.schema;
    this.images = new ImageReader(this.builder, this.reader, this.options);
    this.keyColumns = keys.flatMap((id) => columns.filter((column) => column.id === id));
    this.shardId = shardColumn(this.builder.schema)?.id;
  }

  /** The truncate that goes before a second snapshot was never made at the source, so it is no row of an `append` table. */
  private isUnloggedSweep({ operation, snapshot }: StagedChange): boolean {
    return snapshot && operation === "truncate" && !MODES[this.builder.schema.mode].keyed;
  }

  /** Without a key, an update deletes a row with its old content, and adds one with the new. */
  private byContent(change: StagedChange, isNew: boolean): TypedChange[] {
    const typed = this.convert(change, isNew);
    const { operation, sentAt = 0 } = change;
    if (sentAt % 1000 !== 0) this.builder.schema.sendsMicros = true;
    if (operation === "truncate" || operation === "insert") return [typed];
    const image = operation === "delete" ? (change.before ?? change.after) : change.before;
    const old = new PackedCells(image?.bytes, image ? this.builder.schema.nextId : 0);
    if (image) this.images.read(image, old, change, isNew);
    this.setShard(old, change);
    this.fillLaterColumns(old, change);
    const removal: TypedChange = { ...typed, operation: "delete", cells: old };
    return operation === "delete" ? [removal] : [removal, { ...typed, cells: overlay(old, typed.cells) }];
  }

  private convert(change: StagedChange, isNew: boolean): TypedChange {
    const { operation, rank, ordinal, batch, index, half, snapshot, position, commitNumber, time } = change;
    const { schema } = this.builder;
    const { mode, nextId, isEmpty, emptyBefore } = schema;
    if (operation !== "truncate") {
      if (isEmpty) schema.isEmpty = undefined;
      if (emptyBefore !== undefined && compareRanks(rank, emptyBefore) < 0) throw olderThanDdl(change);
    }
    const { keyed, keepsVersions, hasCopies } = MODES[mode];
    if (keepsVersions && time === undefined && !snapshot) {
      throw new Hold(
        `the record at ${whereIs(change)} has no commit time, which \`mode: history\` needs`,
        "Have the source send op_ts.",
        [change],
      );
    }
    const image = operation !== "delete" ? change.after : keyed ? undefined : (change.before ?? change.after);
    const cells = new PackedCells(image?.bytes, image ? nextId : 0);
    if (!keyed && operation === "update") this.readKeyOfAppended(cells, change);
    if (image) this.images.read(image, cells, change, isNew);
    this.setShard(cells, change);

    const typed: TypedChange = {
      rank,
      ordinal,
      batch,
      index,
      operation,
      key: null,
      from: undefined,
      cells,
      half,
      snapshot,
      xid: undefined,
      position,
      commitNumber,
      time,
      estimatedBytes: estimatedBytes(change),
    };
    if (!keyed) Object.assign(typed, { half: false, key: appendedKey(change) });
    else if (hasCopies) typed.half = false;
    else if (operation !== "truncate") this.setKeys(typed, cells, change);
    if (image !== undefined) this.fillLaterColumns(cells, change);
    return typed;
  }

  private setShard(cells: PackedCells, { rank }: StagedChange): void {
    if (this.shardId !== undefined) cells.set(this.shardId, shardName(this.builder.schema, rank));
  }

  /** The source gave a column's default to the rows that it had when the column was added. */
  private fillLaterColumns(cells: PackedCells, change: StagedChange): void {
    if (this.builder.schema.log.length === 0) return;
    for (const column of this.columnsAddedAfter(change))
      if (!cells.has(column.id)) cells.set(column.id, fillIn(shardOf(change.rank), column));
  }

  private columnsAddedAfter(change: StagedChange): SchemaColumn[] {
    // A shard that has not sent the DDL may have the column, which an update with a key can leave out.
    const isWhole = change.operation !== "update" || MODES[this.builder.schema.mode].hasCopies;
    const isSure = (event: ColumnEvent): boolean => isWhole || occurrenceIn(shardOf(change.rank), event) !== undefined;
    return this.builder
      .eventsAfter(change)
      .flatMap((event) => (event.kind === "add" && isSure(event) && this.builder.columnOf(event)) || []);
  }

  /** An update may have its key in the before image alone, and its row must still say which row it was. */
  private readKeyOfAppended(cells: PackedCells, change: StagedChange): void {
    const keys = this.options.declaredKeys ?? change.shape?.keys ?? [];
    if (change.before && keys.length > 0) this.images.readNamed(change.before, keys, cells, change);
  }

  /** Sets a change's key, and its old key if that differs. A key part that one image lacks comes from the other. */
  private setKeys(typed: TypedChange, cells: PackedCells, change: StagedChange): void {
    const old = this.images.keyCells(change.before, this.keyColumns, change);
    const fallback =
      change.operation === "delete" && old.includes(undefined)
        ? this.images.keyCells(change.after, this.keyColumns, change)
        : old;
    const key = new Array<Cell>(old.length);
    let hasChanged = false;
    for (let part = 0; part < key.length; part++) {
      const column = this.keyColumns[part] as SchemaColumn;
      if (!cells.has(column.id)) {
        const cell = old[part] === undefined ? fallback[part] : old[part];
        cells.set(column.id, cell === undefined ? this.keyPartAddedLater(column, change) : cell);
      }
      key[part] = cellOf(cells.get(column.id)) as Cell;
      hasChanged ||= old[part] !== undefined && old[part] !== key[part];
    }
    typed.key = keyOf(key);
    if (hasChanged && change.operation === "update")
      typed.from = keyOf(key.map((cell, part) => (old[part] === undefined ? cell : old[part])));
    if (typed.from !== undefined || typed.half) typed.xid = transactionOf(change);
  }

  private keyPartAddedLater(column: SchemaColumn, change: StagedChange): Cell {
    if (this.columnsAddedAfter(change).includes(column)) return fillIn(shardOf(change.rank), column) ?? null;
    throw lacksKey(column, change);
  }
}

/** In an `append` table each change has a key of its own. Only a repeat of a snapshot row shares one, to be folded beside it. */
function appendedKey({ snapshot, position, place, batch, index }: StagedChange): Key {
  return snapshot && position !== undefined ? `${position}@${place}` : `${batch}.${index}`;
}

function olderThanDdl(change: StagedChange): Hold {
  return new Hold(
    `the record at ${whereIs(change)} came after later DDL, which was applied as if the table had been empty`,
    "Set the record aside, and then load the table again with `stagemerge snapshot --replace`.",
    [change],
  );
}

function lacksKey(column: SchemaColumn, change: StagedChange): Hold {
  return new Hold(
    `the ${change.operation} at ${whereIs(change)} lacks the key column ${column.source}`,
    "Have the source log the key columns of every change, or choose other `keys`.",
    [change],
  );
}
