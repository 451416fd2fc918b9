// Shards of one table, each a database with a log of its own. The model makes their records, and knows their rows.
import fc from "fast-check";

type Row = Record<string, string | number | null>;

const ids = fc.integer({ min: 1, max: 4 });
const steps = fc.record({
  kind: fc.constantFrom(
    ...(["write", "write", "write", "write", "write", "delete", "rekey", "move", "move"] as const),
    ...(["truncate", "recreate", "alter", "alter"] as const),
  ),
  shard: fc.nat(2),
  other: fc.nat(2),
  id: ids,
  newId: ids,
});

export const stories = fc.array(steps, { minLength: 8, maxLength: 40, size: "max" });

type Step = typeof steps extends fc.Arbitrary<infer One> ? One : never;

/** The shards get these statements in this order, each in its own time, or never. */
const MIGRATIONS: { clause: string; change(row: Row): Row }[] = [
  { clause: "add STOCK number(5) default 7", change: (row) => ({ ...row, STOCK: 7 }) },
  { clause: "rename column NAME to TITLE", change: ({ NAME, ...row }) => ({ ...row, TITLE: NAME ?? null }) },
];

export interface SentRecord {
  shard: number;
  /** A record may overtake others of its shard, but no DDL. */
  isDdl: boolean;
  record: object;
}

class Shard {
  rows = new Map<number, Row>();
  version = 0;
  /** The logs of all shards have the same positions. */
  position = 0;

  constructor(readonly name: string) {}

  newRow(ID: number, value: number): Row {
    const name = this.version < 2 ? "NAME" : "TITLE";
    return { ID, [name]: `name ${value}`, N: value, ...(this.version > 0 && { STOCK: value }) };
  }
}

export class ShardModel {
  readonly sent: SentRecord[] = [];
  /** How many changes an append table has of each shard. */
  readonly changeCounts: Record<string, number> = {};
  private readonly shards = ["EU", "US", "ASIA"].map((container) => new Shard(`${container}.SHOP.ITEM`));

  constructor(
    story: Step[],
    private readonly hasKey = true,
  ) {
    for (const step of story) this.play(step);
  }

  /** All shards' rows, as text. */
  get rows(): string[] {
    return this.shards
      .flatMap(({ name, rows }) => [...rows.values()].map((row) => textOf({ ...row, _cdc_source: name })))
      .sort();
  }

  private play({ kind, id, newId, ...step }: Step): void {
    const [shard, other] = [step.shard, step.other].map((index) => this.shards[index]) as [Shard, Shard];
    const row = shard.rows.get(id);
    if (kind === "alter") this.alter(shard);
    else if (kind === "truncate" || kind === "recreate") this.empty(shard, kind);
    else if (!row) this.insert(shard, id);
    else if (kind === "write") this.update(shard, row, { N: this.sent.length });
    else if (kind === "rekey" && !shard.rows.has(newId)) this.update(shard, row, { ID: newId });
    else if (kind === "delete" || (kind === "move" && !other.rows.has(id))) {
      shard.rows.delete(id);
      this.send(shard, "D", { before: this.hasKey ? { ID: id } : row });
      if (kind === "move") this.insert(other, id);
    }
  }

  private insert(shard: Shard, id: number): void {
    // Without a key, shards should often have equal rows.
    const after = shard.newRow(id, this.hasKey ? this.sent.length : 0);
    shard.rows.set(id, after);
    this.send(shard, "I", { after });
  }

  private update(shard: Shard, row: Row, changed: Row): void {
    const next = { ...row, ...changed };
    shard.rows.delete(row.ID as number);
    shard.rows.set(next.ID as number, next);
    const images = this.hasKey
      ? { before: { ID: row.ID }, after: { ID: next.ID, ...changed } }
      : { before: row, after: next };
    this.send(shard, "U", images);
  }

  private empty(shard: Shard, kind: "truncate" | "recreate"): void {
    if (shard.position === 0) return;
    shard.rows.clear();
    if (kind === "truncate") this.send(shard, "T", {});
    else this.recreate(shard);
  }

  private recreate(shard: Shard): void {
    const columns = Object.keys(shard.newRow(0, 0)).map(
      (name) => `${name} ${/NAME|TITLE/.test(name) ? "varchar2(20)" : "number(5)"}`,
    );
    this.send(shard, "DDL", { ddl: "drop table SHOP.ITEM" });
    this.send(shard, "DDL", { ddl: `create table SHOP.ITEM (${columns.join(", ")})` });
    // The drop shows as a truncate.
    this.count(shard);
  }

  private alter(shard: Shard): void {
    const migration = MIGRATIONS[shard.version];
    if (!migration) return;
    shard.version++;
    for (const [id, row] of shard.rows) shard.rows.set(id, migration.change(row));
    // A shard that has sent nothing yet may have been made after the statement.
    if (shard.position > 0) this.send(shard, "DDL", { ddl: `alter table SHOP.ITEM ${migration.clause}` });
  }

  private send(shard: Shard, op_type: string, fields: object): void {
    const isDdl = op_type === "DDL";
    const op_ts = new Date(Date.UTC(2026, 2, 1, 9, 0, this.sent.length)).toISOString().replace("T", " ").slice(0, 23);
    const keys = this.hasKey && !isDdl && { primary_keys: ["ID"] };
    const record = { table: shard.name, op_type, op_ts, pos: String(++shard.position), ...keys, ...fields };
    this.sent.push({ shard: this.shards.indexOf(shard), isDdl, record });
    if (!isDdl) this.count(shard);
  }

  private count({ name }: Shard): void {
    this.changeCounts[name] = (this.changeCounts[name] ?? 0) + 1;
  }
}

export function textOf(row: Row): string {
  const values = [row._cdc_source, row.ID, row.TITLE ?? row.NAME, row.N, row.STOCK];
  return values.map((value) => String(value ?? null)).join(" | ");
}

export const deliveries = fc.record({
  /** By how many records each shard's stream lags. */
  lags: fc.array(fc.constantFrom(0, 0, 5, 100), { minLength: 3, maxLength: 3 }),
  swaps: fc.array(fc.nat(), { maxLength: 6 }),
  repeats: fc.array(fc.tuple(fc.nat(), fc.nat()), { maxLength: 4 }),
  cuts: fc.array(fc.nat(), { minLength: 1, maxLength: 5 }),
  remergesAfter: fc.nat(8),
});

type Delivery = typeof deliveries extends fc.Arbitrary<infer One> ? One : never;

/** The records in files: late, repeated and cut anywhere. */
export function filesOf(sent: SentRecord[], { lags, swaps, repeats, cuts }: Delivery): object[][] {
  const arrivalOf = (one: SentRecord): number => sent.indexOf(one) + (lags[one.shard] ?? 0);
  const order = sent.toSorted((a, b) => arrivalOf(a) - arrivalOf(b));
  for (const at of swaps.map((swap) => swap % order.length)) {
    const late = order[at] as SentRecord;
    const next = order.findIndex(({ shard }, index) => index > at && shard === late.shard);
    if (next > 0 && !late.isDdl && !order[next]?.isDdl) order.splice(next, 0, ...order.splice(at, 1));
  }
  for (const [which, delay] of repeats) {
    const at = which % order.length;
    order.splice(at + 1 + (delay % (order.length - at)), 0, order[at] as SentRecord);
  }
  const ends = [...new Set([0, ...cuts.map((cut) => cut % order.length), order.length])].sort((a, b) => a - b);
  return ends.slice(1).map((end, index) => order.slice(ends[index], end).map(({ record }) => record));
}
