import type { FollowingRows, Operation, Shape } from "../../model/change.js";
import type { StagedChange, StagedDdl } from "../../model/staged-change.js";
import { TextColumn } from "../../model/values/text-column.js";
import type { TextSlice } from "../../model/values/text-slice.js";

/** The bit of each flag of a change. */
export const FLAG = { unranked: 1, opaque: 2, snapshot: 4, half: 8, unique: 16, continues: 32 } as const;

/** One table's changes in a batch, a column for each field. A change that waits for its merge is thus no object. */
export class ChangeColumns {
  readonly operations: Operation[] = [];
  readonly flags: number[] = [];
  readonly shapes: (Shape | undefined)[] = [];
  readonly ddls = new Map<number, StagedDdl>();
  /** NaN stands for none, so that these stay arrays of plain numbers. */
  readonly times: number[] = [];
  readonly sentAts: number[] = [];
  readonly rewoundAts: number[] = [];
  ranks = new TextColumn();
  positions = new TextColumn();
  ordinals = new TextColumn();
  xids = new TextColumn();
  commitNumbers = new TextColumn();
  places = new TextColumn();
  befores = new TextColumn();
  afters = new TextColumn();

  constructor(readonly batch: number) {}

  get length(): number {
    return this.operations.length;
  }

  append(change: StagedChange): void {
    if (change.ddl) this.ddls.set(this.length, change.ddl);
    this.operations.push(change.operation);
    this.flags.push(flagsOf(change));
    this.shapes.push(change.shape);
    this.times.push(change.time ?? Number.NaN);
    this.sentAts.push(change.sentAt ?? Number.NaN);
    this.rewoundAts.push(change.rewoundAt ?? Number.NaN);
    this.ranks.append(change.rank);
    this.positions.append(change.position);
    this.ordinals.append(change.ordinal);
    this.xids.append(change.xid);
    this.commitNumbers.append(change.commitNumber);
    this.places.append(change.place);
    this.befores.append(change.before);
    this.afters.append(change.after);
  }

  /** Adds a change like the last one for each of the rows. */
  appendFollowing({ images, places }: FollowingRows): void {
    const last = this.length - 1;
    for (const column of [this.operations, this.flags, this.shapes] as unknown[][]) {
      column.length += images.length;
      column.fill(column[last], last);
    }
    for (const column of [this.times, this.sentAts, this.rewoundAts])
      for (let row = 0; row < images.length; row++) column.push(column[last] as number);
    for (const column of [this.ranks, this.positions, this.ordinals, this.xids, this.commitNumbers, this.befores])
      for (let row = 0; row < images.length; row++) column.repeat();
    this.places.pushAll(places);
    this.afters.pushAll(images);
  }

  at(index: number): StagedChange {
    return new ChangeRow(this, index);
  }

  all(): StagedChange[] {
    return this.operations.map((_, index) => this.at(index));
  }
}

function flagsOf({ unranked, opaque, snapshot, half, unique, continues }: StagedChange): number {
  return (
    (unranked ? FLAG.unranked : 0) |
    (opaque ? FLAG.opaque : 0) |
    (snapshot ? FLAG.snapshot : 0) |
    (half ? FLAG.half : 0) |
    (unique ? FLAG.unique : 0) |
    (continues ? FLAG.continues : 0)
  );
}

/** A row of the columns. Each field is read when it is asked for, except the rank, which is compared often. */
class ChangeRow implements StagedChange {
  readonly batch: number;
  readonly rank: string;

  constructor(
    private readonly columns: ChangeColumns,
    readonly index: number,
  ) {
    this.batch = columns.batch;
    this.rank = columns.ranks.text(index) as string;
  }

  get operation(): Operation {
    return this.columns.operations[this.index] as Operation;
  }
  get position(): string | undefined {
    return this.columns.positions.text(this.index);
  }
  get ordinal(): string | undefined {
    return this.columns.ordinals.text(this.index);
  }
  get xid(): string | undefined {
    return this.columns.xids.text(this.index);
  }
  get commitNumber(): string | undefined {
    return this.columns.commitNumbers.text(this.index);
  }
  get place(): string {
    return this.columns.places.text(this.index) as string;
  }
  get before(): TextSlice | undefined {
    return this.columns.befores.slice(this.index);
  }
  get after(): TextSlice | undefined {
    return this.columns.afters.slice(this.index);
  }
  get shape(): Shape | undefined {
    return this.columns.shapes[this.index];
  }
  get ddl(): StagedDdl | undefined {
    return this.columns.ddls.size === 0 ? undefined : this.columns.ddls.get(this.index);
  }
  get time(): number | undefined {
    return unlessNaN(this.columns.times[this.index]);
  }
  get sentAt(): number | undefined {
    return unlessNaN(this.columns.sentAts[this.index]);
  }
  get rewoundAt(): number | undefined {
    return unlessNaN(this.columns.rewoundAts[this.index]);
  }
  get unranked(): boolean {
    return this.has(FLAG.unranked);
  }
  get opaque(): boolean {
    return this.has(FLAG.opaque);
  }
  get snapshot(): boolean {
    return this.has(FLAG.snapshot);
  }
  get half(): boolean {
    return this.has(FLAG.half);
  }
  get unique(): boolean {
    return this.has(FLAG.unique);
  }
  get continues(): boolean {
    return this.has(FLAG.continues);
  }

  private has(flag: number): boolean {
    return ((this.columns.flags[this.index] as number) & flag) !== 0;
  }
}

function unlessNaN(number: number | undefined): number | undefined {
  return Number.isNaN(number) ? undefined : number;
}
