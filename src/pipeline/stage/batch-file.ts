import type { Operation, Shape } from "../../model/change.js";
import { noCounts } from "../../model/manifest.js";
import type { FormatName } from "../../model/store.js";
import { smallUnscaled } from "../../model/values/decimal.js";
import { TextColumn } from "../../model/values/text-column.js";
import type { TextSlice } from "../../model/values/text-slice.js";
import { fileFormat } from "../../storage/files/file-format.js";
import { ChangeColumns, FLAG } from "./change-columns.js";
import { ordinalsInFormat1 } from "./format-1.js";

/** The columns of a batch file, all of type string. Stage format 1 lacks the last three. */
type BatchFile = Record<
  | "operation"
  | "rank"
  | "position"
  | "flags"
  | "time"
  | "xid"
  | "commit_number"
  | "place"
  | "before"
  | "after"
  | "shape"
  | "ddl"
  | "ordinal"
  | "sent_at"
  | "rewound_at",
  TextColumn
>;

/** Each name maps to itself, so that all changes share its one string. */
const OPERATIONS = new Map<string | undefined, string>(Object.keys(noCounts()).map((name) => [name, name]));

const FLAG_LETTERS = Object.entries({
  u: FLAG.unranked,
  o: FLAG.opaque,
  s: FLAG.snapshot,
  h: FLAG.half,
  q: FLAG.unique,
  c: FLAG.continues,
});

/** The letters of each set of flags, by its bits. */
const FLAG_TEXTS = Array.from({ length: 2 ** FLAG_LETTERS.length }, (_, flags) =>
  FLAG_LETTERS.flatMap(([letter, flag]) => (flags & flag ? letter : [])).join(""),
);
const FLAGS_BY_TEXT = new Map(FLAG_TEXTS.map((text, flags) => [text, flags]));

export async function encodeBatchFile(format: FormatName, changes: ChangeColumns): Promise<Uint8Array> {
  return (await fileFormat(format)).writeText(new Map(Object.entries(textsOf(changes))));
}

function textsOf(changes: ChangeColumns): BatchFile {
  const [shape, ddl] = [new TextColumn(changes.length), new TextColumn(changes.length)];
  for (const [row, stated] of changes.shapes.entries()) {
    // A schema is often longer than its record, so NULL stands for that of the row above.
    shape.append(
      stated === (row > 0 ? changes.shapes[row - 1] : undefined) ? undefined : JSON.stringify(stated ?? null),
    );
    ddl.append(changes.ddls.size > 0 ? JSON.stringify(changes.ddls.get(row)) : undefined);
  }
  return {
    operation: spelled(changes.operations, String),
    rank: changes.ranks,
    position: changes.positions,
    flags: spelled(changes.flags, (flags) => FLAG_TEXTS[flags]),
    time: spelled(changes.times, digitsOf),
    xid: changes.xids,
    commit_number: changes.commitNumbers,
    place: changes.places,
    before: changes.befores,
    after: changes.afters,
    shape,
    ddl,
    ordinal: changes.ordinals,
    sent_at: spelled(changes.sentAts, digitsOf),
    rewound_at: spelled(changes.rewoundAts, digitsOf),
  };
}

/** A value is mostly that of the row above, and is then not spelled again. */
function spelled<Value>(values: Value[], spell: (value: Value) => string | undefined): TextColumn {
  const column = new TextColumn(values.length);
  for (let row = 0; row < values.length; row++) {
    if (row > 0 && Object.is(values[row], values[row - 1])) column.repeat();
    else column.append(spell(values[row] as Value));
  }
  return column;
}

function digitsOf(time: number): string | undefined {
  return Number.isNaN(time) ? undefined : String(time);
}

export async function decodeBatchFile(format: FormatName, bytes: Buffer, batch: number): Promise<ChangeColumns> {
  const file = Object.fromEntries(await (await fileFormat(format)).readText(bytes)) as BatchFile;
  const changes = new ChangeColumns(batch);
  let shape: Shape | undefined;
  for (let row = 0; row < file.operation.length; row++) {
    const [newShape, ddl] = [file.shape.text(row), file.ddl.text(row)];
    if (newShape) shape = JSON.parse(newShape) ?? undefined;
    if (ddl) changes.ddls.set(row, JSON.parse(ddl));
    changes.operations.push(OPERATIONS.get(file.operation.text(row)) as Operation);
    changes.flags.push(FLAGS_BY_TEXT.get(file.flags.text(row) as string) as number);
    changes.shapes.push(shape);
    changes.times.push(numberIn(file.time.slice(row)));
    changes.sentAts.push(numberIn(file.sent_at?.slice(row)));
    changes.rewoundAts.push(numberIn(file.rewound_at?.slice(row)));
  }
  changes.ranks = file.rank;
  changes.positions = file.position;
  changes.ordinals = file.ordinal ?? ordinalsInFormat1(file.position, file.flags);
  changes.xids = file.xid;
  changes.commitNumbers = file.commit_number;
  changes.places = file.place;
  changes.befores = file.before;
  changes.afters = file.after;
  return changes;
}

function numberIn(digits: TextSlice | undefined): number {
  return digits ? (smallUnscaled(digits, 0) ?? Number(String(digits))) : Number.NaN;
}
