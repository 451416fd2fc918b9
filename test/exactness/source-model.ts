import fc from "fast-check";

type Row = Record<string, string | null>;

const KEYS = 5;
const key = fc.nat(KEYS - 1);
/** Which columns an image carries, as bits. */
const carried = fc.nat(15);

const statement = fc.oneof(
  { weight: 8, arbitrary: fc.record({ kind: fc.constant("write"), key, carried, nulls: fc.nat(15) }) },
  { weight: 2, arbitrary: fc.record({ kind: fc.constant("delete"), key }) },
  { weight: 4, arbitrary: fc.record({ kind: fc.constant("move"), key, to: key, carried }) },
  {
    weight: 2,
    arbitrary: fc.record({ kind: fc.constant("permute"), by: fc.integer({ min: 1, max: KEYS - 1 }), carried }),
  },
  { weight: 1, arbitrary: fc.record({ kind: fc.constant("truncate") }) },
  {
    weight: 2,
    arbitrary: fc.record({
      kind: fc.constantFrom("add", "rename", "drop"),
      column: fc.nat(9),
      withDefault: fc.boolean(),
    }),
  },
);

export const histories = fc.record({
  format: fc.constantFrom("goldengate", "debezium"),
  mode: fc.constantFrom("mirror", "mirror", "soft-delete", "history", "append"),
  statements: fc.array(statement, { minLength: 4, maxLength: 24, size: "max" }),
});

export type History = typeof histories extends fc.Arbitrary<infer Value> ? Value : never;

/** A source table that runs statements, logs them, and knows what each mode's table must hold. It shares no code with the fold. */
export class SourceModel {
  readonly records: { text: string; isDdl: boolean }[] = [];
  private columns = ["A", "B", "DOC"];
  private readonly live = new Map<number, Row>();
  private readonly deleted = new Map<number, Row>();
  private readonly versions: Row[] = [];
  private readonly appended: Row[] = [];
  private transaction = 0;
  private position = 0;

  constructor(private readonly history: History) {
    this.write(0, 15, 0);
    for (const step of history.statements) {
      this.transaction++;
      if (step.kind === "write") this.write(step.key, step.carried, step.nulls);
      else if (step.kind === "delete") this.delete(step.key);
      else if (step.kind === "truncate") this.truncate();
      else if (step.kind === "permute")
        this.move(
          [...this.live.keys()].map((from) => [from, (from + step.by) % KEYS]),
          step.carried,
        );
      else if (step.kind !== "move") this.alter(step.kind, step.column, step.withDefault);
      else if (this.live.has(step.key) && !this.live.has(step.to)) this.move([[step.key, step.to]], step.carried);
    }
  }

  /** The columns to compare: a dropped one stays in the table, with values that mean nothing. */
  get comparedColumns(): string[] {
    const own = {
      "soft-delete": ["_cdc_deleted"],
      history: ["_cdc_valid_from", "_cdc_valid_to"],
      append: ["optype"],
      mirror: [],
    };
    return ["ID", ...this.columns, ...own[this.history.mode]];
  }

  get expected(): Row[] {
    if (this.history.mode === "history") return this.versions;
    if (this.history.mode === "append") return this.appended;
    const live = [...this.live.values()].map((row) => ({ ...row, _cdc_deleted: "false" }));
    const deleted = [...this.deleted]
      .filter(([id]) => !this.live.has(id))
      .map(([, row]) => ({ ...row, _cdc_deleted: "true" }));
    return this.history.mode === "mirror" ? live : [...live, ...deleted];
  }

  private write(id: number, carried: number, nulls: number) {
    const old = this.live.get(id);
    const values = this.columns.map((column, bit) => [
      column,
      nulls & (1 << bit) ? null : `${column}${this.transaction}`,
    ]);
    const image = { ID: String(id), ...Object.fromEntries(values.filter((_, bit) => !old || carried & (1 << bit))) };
    this.end(id);
    this.begin(id, { ...old, ...image });
    this.log(old ? "U" : "I", undefined, image);
  }

  private delete(id: number) {
    if (this.end(id)) this.log("D", { ID: String(id) }, undefined);
  }

  /** All rows move at once, as in SET id = id + 1. */
  private move(moves: number[][], carried: number) {
    const rows = moves.map(([from]) => this.end(from));
    for (const [index, [from, to]] of moves.entries()) {
      const sent = this.columns
        .filter((_, bit) => carried & (1 << bit))
        .map((column) => [column, rows[index][column] ?? null]);
      this.begin(to, { ...rows[index], ID: String(to) });
      this.log("U", { ID: String(from) }, { ID: String(to), ...Object.fromEntries(sent) });
    }
  }

  private truncate() {
    for (const id of [...this.live.keys()]) this.end(id);
    this.log("T", undefined, undefined);
  }

  private alter(kind: string, choice: number, withDefault: boolean) {
    const existing = this.columns[choice % this.columns.length];
    const free = ["A", "B", "DOC", "X", "Y"].filter((name) => !this.columns.includes(name));
    const name = free[choice % free.length];
    const everyRow = [...this.live.values(), ...this.deleted.values(), ...this.versions];
    if (kind === "add" && this.columns.length < 4) {
      for (const row of everyRow) row[name] = withDefault ? "default" : null;
      for (const row of this.appended) row[name] = null;
      this.columns.push(name);
      this.logDdl(`add (${name} varchar2(20)${withDefault ? " default 'default'" : ""})`);
    } else if (kind === "rename") {
      for (const row of [...everyRow, ...this.appended]) row[name] = row[existing] ?? null;
      this.columns = this.columns.map((column) => (column === existing ? name : column));
      this.logDdl(`rename column ${existing} to ${name}`);
    } else if (kind === "drop" && this.columns.length > 1) {
      this.columns = this.columns.filter((column) => column !== existing);
      this.logDdl(`drop column ${existing}`);
    }
  }

  private begin(id: number, row: Row) {
    this.live.set(id, row);
    this.versions.push({ ...row, _cdc_valid_from: this.time, _cdc_valid_to: null });
  }

  private end(id: number) {
    const row = this.live.get(id);
    if (row) this.deleted.set(id, { ...row });
    this.live.delete(id);
    for (const version of this.versions) if (version.ID === String(id)) version._cdc_valid_to ??= this.time;
    return row;
  }

  private get time() {
    return new Date(Date.UTC(2026, 2, 1, 9, 0, this.transaction)).toISOString().replace("Z", "000Z");
  }

  private log(op: string, before: Row | undefined, after: Row | undefined) {
    this.position++;
    const isSplit = this.history.format === "debezium" && before && after;
    const parts: [string, Row?, Row?][] = isSplit
      ? [
          ["D", before],
          ["I", undefined, after],
        ]
      : [[op, before, after]];
    for (const [letter, old, image] of parts) {
      this.appended.push({ ...(image ?? old), optype: letter });
      const numbered = (row?: Row) => row && { ...row, ID: Number(row.ID) };
      const unsent =
        image && Object.fromEntries(this.columns.map((column) => [column, "__debezium_unavailable_value"]));
      this.push(
        { op_type: letter, before: numbered(old), after: numbered(image) },
        {
          op: { I: "c", U: "u", D: "d", T: "t" }[letter],
          before: numbered(old) ?? null,
          after: image ? numbered({ ...unsent, ...image }) : null,
        },
      );
    }
  }

  private logDdl(clause: string) {
    this.position++;
    const ddl = `alter table SHOP.ITEM ${clause}`;
    this.push({ op_type: "DDL", ddl }, { ddl, tableChanges: [{ type: "ALTER", id: '"PDB"."SHOP"."ITEM"' }] });
  }

  private push(goldenGate: object, debezium: object) {
    const [xid, position] = [`x${this.transaction}`, String(this.position)];
    const source = {
      connector: "oracle",
      db: "PDB",
      schema: "SHOP",
      table: "ITEM",
      txId: xid,
      scn: position,
      ts_ms: Date.parse(this.time),
    };
    const record =
      this.history.format === "goldengate"
        ? { table: "SHOP.ITEM", pos: position, op_ts: this.time.slice(0, -1), xid, ...goldenGate }
        : { source: { ...source, commit_scn: String(1000 + this.transaction) }, ...debezium };
    this.records.push({ text: JSON.stringify(record), isDdl: "ddl" in goldenGate });
  }
}
