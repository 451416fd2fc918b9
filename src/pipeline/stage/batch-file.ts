import type { Operation, Shape } from "../../model/change.js";
import type { Column } from "../../model/column.js";
import type { StagedChange } from "../../model/staged-change.js";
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

export async function encodeBatchFile(format: FormatName, changes: StagedChange[]): Promise<Uint8Array> {
  const columns = FIELDS.map((name): Column => ({ name, type: "string" }));
  return (await fileFormat(format)).write(columns, rowsOf(changes));
}

function* rowsOf(changes: StagedChange[]): Iterable<FileRow> {
  let shape: Shape | undefined;
  for (const change of changes) {
    const { unranked, opaque, snapshot, half, unique, continues } = change;
    yield [
      change.operation,
      change.rank,
      change.position,
      (unranked ? "u" : "") +
        (opaque ? "o" : "") +
        (snapshot ? "s" : "") +
        (half ? "h" : "") +
        (unique ? "q" : "") +
        (continues ? "c" : ""),
      change.time?.toString(),
      change.xid,
      change.commitNumber,
      change.place,
      change.before,
      change.after,
      // A schema is often longer than its record, so NULL stands for that of the row above.
      change.shape === shape ? null : JSON.stringify(change.shape ?? null),
      change.ddl && JSON.stringify(change.ddl),
      change.ordinal,
      change.sentAt?.toString(),
      change.rewoundAt?.toString(),
    ];
    shape = change.shape;
  }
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

function numberIn(digits: TextSlice | undefined): number | undefined {
  return digits && (smallUnscaled(digits, 0) ?? Number(String(digits)));
}
