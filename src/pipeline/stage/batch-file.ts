import type { Operation, Shape } from "../../model/change.js";
import type { Cell, Column } from "../../model/column.js";
import { cellOf } from "../../model/raw-cell.js";
import type { StagedChange } from "../../model/staged-change.js";
import type { FormatName } from "../../model/store.js";
import { type FileRow, fileFormat } from "../../storage/files/file-format.js";
import { columnsAfterFormat1 } from "./format-1.js";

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

export async function decodeBatchFile(format: FormatName, bytes: Buffer, batch: number): Promise<StagedChange[]> {
  const { before, after, ...others } = Object.fromEntries(await (await fileFormat(format)).readText(bytes));
  const file = Object.fromEntries(
    Object.entries(others).map(([name, cells]) => [name, cells.map((cell) => cellOf(cell))]),
  ) as Record<(typeof FIELDS)[number], Cell[]>;
  if (!file.ordinal) Object.assign(file, columnsAfterFormat1(file));
  let shape: Shape | undefined;
  return file.operation.map((operation, index): StagedChange => {
    const flags = file.flags[index] as string;
    const [newShape, ddl] = [file.shape[index], file.ddl[index]];
    if (newShape) shape = JSON.parse(newShape) ?? undefined;
    return {
      batch,
      index,
      rank: file.rank[index] as string,
      operation: operation as Operation,
      position: file.position[index] ?? undefined,
      ordinal: file.ordinal[index] ?? undefined,
      unique: flags.includes("q"),
      continues: flags.includes("c"),
      sentAt: numberIn(file.sent_at[index]),
      rewoundAt: numberIn(file.rewound_at[index]),
      unranked: flags.includes("u"),
      opaque: flags.includes("o"),
      snapshot: flags.includes("s"),
      half: flags.includes("h"),
      time: numberIn(file.time[index]),
      xid: file.xid[index] ?? undefined,
      commitNumber: file.commit_number[index] ?? undefined,
      place: file.place[index] as string,
      before: before?.[index] ?? undefined,
      after: after?.[index] ?? undefined,
      shape,
      ddl: ddl ? JSON.parse(ddl) : undefined,
    };
  });
}

function numberIn(cell: Cell | undefined): number | undefined {
  return cell ? Number(cell) : undefined;
}
