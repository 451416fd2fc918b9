import type { Operation, Shape } from "../../model/change.js";
import type { Column } from "../../model/column.js";
import type { BatchEntry } from "../../model/manifest.js";
import type { RawCell } from "../../model/raw-cell.js";
import type { NewChange, StagedChange } from "../../model/staged-change.js";
import type { FormatName } from "../../model/store.js";
import { smallUnscaled } from "../../model/values/decimal.js";
import type { TextColumn } from "../../model/values/text-column.js";
import type { TextSlice } from "../../model/values/text-slice.js";
import { type FileRow, fileFormat } from "../../storage/files/file-format.js";
import { ordinalInFormat1 } from "./format-1.js";

/** The columns of a batch file, all of type string. */
const FIELDS = [
  "operation",
  "rank",
  "position",
  "flags",
  "time",
  "xid",
  "commit_number",
  "place",
  "before",
  "after",
  "shape",
  "ddl",
  "ordinal",
  "sent_at",
  "rewound_at",
] as const;

const [PLACE, AFTER, SHAPE] = [FIELDS.indexOf("place"), FIELDS.indexOf("after"), FIELDS.indexOf("shape")];

export async function encodeBatchFile(format: FormatName, changes: NewChange[]): Promise<Uint8Array> {
  const columns = FIELDS.map((name): Column => ({ name, type: "string" }));
  return (await fileFormat(format)).write(columns, rowsOf(changes));
}

function* rowsOf(changes: NewChange[]): Iterable<FileRow> {
  const [timeDigits, sentDigits, rewoundDigits] = [digitsWriter(), digitsWriter(), digitsWriter()];
  let shape: Shape | undefined;
  for (const change of changes) {
    const { unranked, opaque, snapshot, half, unique, continues } = change;
    const row: (RawCell | undefined)[] = [
      change.operation,
      change.rank,
      change.position,
      (unranked ? "u" : "") +
        (opaque ? "o" : "") +
        (snapshot ? "s" : "") +
        (half ? "h" : "") +
        (unique ? "q" : "") +
        (continues ? "c" : ""),
      timeDigits(change.time),
      change.xid,
      change.commitNumber,
      change.place,
      change.before,
      change.after,
      // A schema is often longer than its record, so NULL stands for that of the row above.
      change.shape === shape ? null : JSON.stringify(change.shape ?? null),
      change.ddl && JSON.stringify(change.ddl),
      change.ordinal,
      sentDigits(change.sentAt),
      rewoundDigits(change.rewoundAt),
    ];
    yield row;
    shape = change.shape;
    if (!change.following) continue;
    const { images, places } = change.following;
    row[SHAPE] = null;
    for (let at = 0; at < images.length; at++) {
      row[PLACE] = places.slice(at);
      row[AFTER] = images.slice(at);
      yield row;
    }
  }
}

/** Spelling a large number is slow, and a time is mostly that of the row above. */
function digitsWriter(): (time: number | undefined) => string | undefined {
  let last: { time?: number; digits?: string } = {};
  return (time) => {
    if (time !== last.time) last = { time, digits: time?.toString() };
    return last.digits;
  };
}

type Columns = Record<(typeof FIELDS)[number], TextColumn>;

export async function decodeBatchFile(format: FormatName, bytes: Buffer, batch: number): Promise<StagedChange[]> {
  // Stage format 1 lacks the last three columns.
  const file = Object.fromEntries(await (await fileFormat(format)).readText(bytes)) as Columns;
  let shape: Shape | undefined;
  return Array.from({ length: file.operation.length }, (_, index): StagedChange => {
    const flags = file.flags.text(index) as string;
    const position = file.position.text(index);
    const unranked = flags.includes("u");
    const [newShape, ddl] = [file.shape.text(index), file.ddl.text(index)];
    if (newShape) shape = JSON.parse(newShape) ?? undefined;
    return {
      batch,
      index,
      rank: file.rank.text(index) as string,
      operation: file.operation.text(index) as Operation,
      position,
      ordinal: file.ordinal ? file.ordinal.text(index) : ordinalInFormat1(position, unranked),
      unique: flags.includes("q"),
      continues: flags.includes("c"),
      sentAt: numberIn(file.sent_at?.slice(index)),
      rewoundAt: numberIn(file.rewound_at?.slice(index)),
      unranked,
      opaque: flags.includes("o"),
      snapshot: flags.includes("s"),
      half: flags.includes("h"),
      time: numberIn(file.time.slice(index)),
      xid: file.xid.text(index),
      commitNumber: file.commit_number.text(index),
      place: file.place.text(index) as string,
      before: file.before.slice(index),
      after: file.after.slice(index),
      shape,
      ddl: ddl ? JSON.parse(ddl) : undefined,
    };
  });
}

/** The rows of a batch whose entry has `isLoad`. `first` has all that they share, and the lowest of their ranks. */
export interface LoadedBatch {
  entry: BatchEntry;
  first: StagedChange;
  images: TextColumn;
}

export async function decodeLoadedBatch(entry: BatchEntry, bytes: Buffer): Promise<LoadedBatch> {
  const { format, batch, ranks } = entry;
  const file = Object.fromEntries(await (await fileFormat(format)).readText(bytes, ["after", "shape"])) as Columns;
  const first: StagedChange = {
    batch,
    index: 0,
    rank: ranks.low,
    operation: "insert",
    position: undefined,
    ordinal: undefined,
    unique: false,
    continues: false,
    sentAt: undefined,
    rewoundAt: undefined,
    unranked: true,
    opaque: false,
    snapshot: true,
    half: false,
    time: undefined,
    xid: undefined,
    commitNumber: undefined,
    place: `batch ${batch}`,
    before: undefined,
    after: file.after.slice(0),
    shape: JSON.parse(file.shape.text(0) ?? "null") ?? undefined,
    ddl: undefined,
  };
  return { entry, first, images: file.after };
}

function numberIn(digits: TextSlice | undefined): number | undefined {
  return digits && (smallUnscaled(digits, 0) ?? Number(String(digits)));
}
