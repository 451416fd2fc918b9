import { type CaptureCheckpoint, type CapturedColumn, type CapturedTable, isSameTable } from "../../model/capture.js";
import type { Change, Shape, SourceType } from "../../model/change.js";
import type { SourceTable } from "../../model/table-name.js";
import { type CatalogTable, describeCaptured } from "../database/captured-tables.js";
import {
  createStatement,
  type Kept,
  keyStatement,
  nextAlteration,
  qualified,
  type Statement,
  unloggedChange,
  withDoubt,
  withParts,
} from "./alterations.js";
import type { PublishedTable } from "./publications.js";

/** The part of a checkpoint that describes the tables. It is replaced, and never changed. */
export type Definitions = Pick<CaptureCheckpoint, "tables" | "dropped" | "statements">;

/** A change of the definitions, with the statement that takes it to the targets, if they need one. */
export interface Step {
  place: string;
  changes: Change[];
  definitions: Definitions;
}

/** What the stage says of a source table's targets. */
export interface Targets {
  isMapped(table: SourceTable): boolean;
  kept(table: SourceTable): Kept;
  /** They have rows, and no load is going to compare those with the source. */
  mayHaveGap(table: SourceTable): boolean;
  /** A load may still be reading rows, by the columns that the table had when it began. */
  isLoading(table: SourceTable): boolean;
}

/** Keeps the tables' definitions as they are at the stream's position, and collects a step for each change to them. */
export class FollowedTables {
  private steps: Step[] = [];

  constructor(
    public definitions: Definitions,
    private readonly targets: Targets,
  ) {}

  takeSteps(): Step[] {
    return this.steps.splice(0);
  }

  /** The OID of the followed table that a relation is, or is a partition of. */
  ownerOf(relation: string): string | undefined {
    const { tables } = this.definitions;
    return tables[relation] ? relation : Object.keys(tables).find((oid) => tables[oid]?.files[relation]);
  }

  /** Follows all tables to a state of the catalog that the stream has reached. `published` are the mapped ones. */
  reach(catalog: CatalogTable[], published: PublishedTable[]): void {
    const byOid = new Map(catalog.map((table) => [table.oid, table]));
    for (const oid of Object.keys(this.definitions.tables)) this.rename(oid, byOid.get(oid)?.table, catalog);
    const mapped = new Set(published.map(({ oid }) => oid));
    for (const oid of Object.keys(this.definitions.tables)) if (!mapped.has(oid)) this.set(oid, undefined);
    for (const now of published) {
      const { oid, publishedAs } = now;
      if (!this.definitions.tables[oid] && publishedAs !== undefined) this.add(now, now.columns, catalog);
      if (!this.definitions.tables[oid]) continue;
      this.alter(oid, now.columns, now);
      this.setKey(oid, now.key);
      const known = this.get(oid);
      const next = { ...captured(now, now.columns), doubt: known.doubt };
      // While a table waits for its entries, a comparison would come too early.
      if (publishedAs === undefined) Object.assign(next, { publishedAs: known.publishedAs, trouble: known.trouble });
      this.update(oid, withDoubt(next, unloggedChange(known, next, now, this.targets.kept(known.table))));
      this.settle(oid);
    }
  }

  /** Begins to follow a table, which has these columns at the stream's position. */
  add(now: PublishedTable, columns: CapturedColumn[], catalog: CatalogTable[]): void {
    this.vacate(now.table, catalog);
    const isAgain = this.definitions.dropped?.some((table) => isSameTable(table, now.table)) === true;
    const hasGap = isAgain || this.targets.mayHaveGap(now.table);
    const table = withDoubt(captured(now, columns), hasGap && "it has had changes that were not captured");
    this.forgetDrop(now.table);
    // Only a table that takes a dropped one's name is known to be new. Any other is described, as by a load.
    this.set(
      now.oid,
      table,
      now.table,
      { statement: createStatement(table) },
      { snapshot: !isAgain, shape: shapeOf(table) },
    );
  }

  /** Gives a table another name. Without one, it has been dropped. */
  rename(oid: string, name: SourceTable | undefined, catalog: CatalogTable[], waiting: string[] = []): void {
    const known = this.definitions.tables[oid];
    if (!known || (name && isSameTable(known.table, name))) return;
    if (!name) {
      this.definitions = { ...this.definitions, dropped: [...(this.definitions.dropped ?? []), known.table] };
      this.set(oid, undefined, known.table, { statement: `DROP TABLE ${qualified(known.table)}` });
      return;
    }
    this.vacate(name, catalog, [...waiting, oid]);
    const current = this.definitions.tables[oid];
    if (!current) return;
    this.forgetDrop(name);
    const statement = `ALTER TABLE ${qualified(current.table)} RENAME TO ${qualified(name)}`;
    const doubt = this.targets.isLoading(current.table) && "it was renamed while it was loaded";
    const table = { ...current.table, schema: name.schema, name: name.name };
    // A table that takes the old name is a new one.
    this.definitions = { ...this.definitions, dropped: [...(this.definitions.dropped ?? []), current.table] };
    this.set(oid, withDoubt({ ...current, table }, doubt), current.table, { statement });
  }

  /** Follows a table to these columns. `now` is the table in the catalog, if it is still there. */
  alter(oid: string, columns: CapturedColumn[], now: CatalogTable | undefined): void {
    const kept = this.targets.kept(this.get(oid).table);
    for (;;) {
      const next = nextAlteration(this.get(oid), columns, now, kept);
      if (!next) return;
      const { after, ...statement } = next;
      const isHarmless = kept === "changes" && after.columns.length > this.get(oid).columns.length;
      const doubt = !isHarmless && this.targets.isLoading(after.table) && "its columns changed while it was loaded";
      this.set(oid, withDoubt(after, doubt), after.table, statement);
    }
  }

  setKey(oid: string, key: number[]): void {
    const known = this.get(oid);
    if (known.key.toSorted().join() === key.toSorted().join()) return;
    // The catalog does not tell since when, so rows may have been merged by the old key.
    const after = withDoubt({ ...known, key }, "its key has changed");
    this.set(oid, after, known.table, { statement: keyStatement(known, after) });
  }

  /** Records a new state that needs no statement. */
  update(oid: string, table: CapturedTable): void {
    if (JSON.stringify(table) !== JSON.stringify(this.get(oid))) this.set(oid, table);
  }

  /** Stages the table's doubt, after which it is compared with its source. */
  settle(oid: string): void {
    const { doubt, ...table } = this.get(oid);
    if (doubt) this.set(oid, table, table.table, { statement: `ALTER TABLE ${qualified(table.table)}`, doubt });
  }

  get(oid: string): CapturedTable {
    return this.definitions.tables[oid] as CapturedTable;
  }

  /** Moves away the table that has a name. If tables have swapped names, one counts as dropped, and later as new. */
  private vacate(name: SourceTable, catalog: CatalogTable[], waiting: string[] = []): void {
    const [holder] = Object.entries(this.definitions.tables).find(([, { table }]) => isSameTable(table, name)) ?? [];
    if (holder === undefined) return;
    const next = catalog.find(({ oid }) => oid === holder)?.table;
    const canMove = next && !waiting.includes(holder) && !isSameTable(next, name);
    this.rename(holder, canMove ? next : undefined, catalog, waiting);
  }

  private forgetDrop(name: SourceTable): void {
    const dropped = this.definitions.dropped?.filter((table) => !isSameTable(table, name));
    this.definitions = { ...this.definitions, dropped };
  }

  private set(
    oid: string,
    after: CapturedTable | undefined,
    table?: SourceTable,
    ddl?: Statement,
    more?: Partial<Change>,
  ): void {
    const { [oid]: _, ...others } = this.definitions.tables;
    const statements = this.definitions.statements + (ddl ? 1 : 0);
    this.definitions = { ...this.definitions, tables: after ? { ...others, [oid]: after } : others, statements };
    // A statement has no position, and so follows all that has arrived.
    const changes: Change[] =
      table && ddl
        ? [{ table, operation: "ddl", ddl: { ...ddl, dialect: "postgresql", fromDebezium: false }, ...more }]
        : [];
    this.steps.push({ place: `change ${statements} of the catalog`, changes, definitions: this.definitions });
  }
}

export function shapeOf(table: CapturedTable): Shape {
  const { columns, primaryKey } = describeCaptured(table);
  return { keys: primaryKey, types: columns.map(({ name, type }) => [name, type as SourceType]) };
}

function captured(
  { table, generated, key, parts, publishedAs = "", trouble }: PublishedTable,
  columns: CapturedColumn[],
): CapturedTable {
  return withParts({ table, columns, generated: generated ?? undefined, key, files: {}, publishedAs, trouble }, parts);
}
