import type { CapturedColumn, CapturedTable, Trouble } from "../../model/capture.js";
import type { Shape } from "../../model/change.js";
import { sqlFile } from "../../model/sql-template.js";
import type { SourceTable } from "../../model/table-name.js";
import { type CatalogTable, capturedColumn, keyNames } from "../database/captured-tables.js";
import type { SourceContext } from "../source-context.js";
import { withDoubt, withParts } from "./alterations.js";
import type { CaptureDatabase } from "./database.js";
import { type Definitions, FollowedTables, shapeOf, type Targets } from "./followed-tables.js";
import { type ImageColumn, imageColumn } from "./images.js";
import { awaitsLock, type Publications, type PublishedTable } from "./publications.js";
import type { Relation } from "./relation.js";

/** The catalog is read this often, unless that would take more than a twentieth of the time. */
const LOOK_MS = 2000;
const REST_FACTOR = 20;

/** How the rows of a relation become changes. */
export interface RowFormat {
  table: SourceTable;
  shape: Shape;
  columns: ImageColumn[];
}

/** The catalog at one moment. */
interface Look {
  catalog: CatalogTable[];
  published: PublishedTable[];
}

/**
 * Finds out how tables have changed, in two ways. A relation in the stream shows a table's columns just where its next
 * row is. The catalog shows all else, but as it is now, so it is followed only once the stream has come that far.
 */
export class CatalogWatch {
  readonly tables: FollowedTables;
  /** Whether the tables have been followed to a state of the catalog from after this object was made. */
  hasCaughtUp = false;
  private waiting: (Look & { lsn: bigint; basis: Definitions }) | undefined;
  private nextLookAt = 0;
  private readonly typeNames = new Map<string, string>();

  constructor(
    private readonly stage: SourceContext["stage"],
    private readonly database: CaptureDatabase,
    private readonly publications: Publications,
    private readonly targets: Targets,
    definitions: Definitions,
    private readonly report: (trouble: Trouble) => void,
  ) {
    this.tables = new FollowedTables(definitions, targets);
  }

  /** To be called often between transactions, with the position that the stream has reached. */
  async advance(lsn: bigint): Promise<void> {
    if (performance.now() >= this.nextLookAt) {
      // Even while an earlier look waits, the publications must keep up with the tables.
      const look = await this.look();
      const basis = this.tables.definitions;
      const trial = new FollowedTables(basis, this.targets);
      trial.reach(look.catalog, look.published);
      if (trial.definitions !== basis) this.waiting ??= { ...look, basis, lsn: await this.database.markEnd() };
      else this.hasCaughtUp ||= isComplete(look);
    }
    const { waiting } = this;
    if (!waiting || lsn < waiting.lsn) return;
    this.waiting = undefined;
    // A relation may have shown a later state meanwhile.
    if (waiting.basis !== this.tables.definitions) {
      this.nextLookAt = 0;
      return;
    }
    await this.stage.newest();
    this.tables.reach(waiting.catalog, waiting.published);
    this.hasCaughtUp ||= isComplete(waiting);
  }

  /** Follows a table to what its relation says. Undefined if its rows are not wanted. */
  async formatOf(relation: Relation): Promise<RowFormat | undefined> {
    const types = await this.typesOf(relation);
    let oid = this.tables.ownerOf(relation.oid);
    if (oid === undefined || !describes(relation, types, this.tables.get(oid), oid))
      oid = await this.follow(relation, types);
    if (oid === undefined) return undefined;
    const known = this.tables.get(oid);
    const key = keyNames(known);
    const columns = relation.columns.map(({ name, isIdentity }, at) =>
      imageColumn(capturedColumn({ name, type: types[at] as string }, key.includes(name)), isIdentity),
    );
    return { table: known.table, shape: shapeOf(known), columns };
  }

  private async follow(relation: Relation, types: string[]): Promise<string | undefined> {
    const { tables } = this;
    const { catalog, published } = await this.look();
    await this.stage.newest();
    const holdsRelation = ({ parts }: CatalogTable): boolean => parts.some((part) => part.oid === relation.oid);
    const oid = tables.ownerOf(relation.oid) ?? published.find(holdsRelation)?.oid;
    if (oid === undefined) return undefined;
    const now = catalog.find((table) => table.oid === oid);
    const columns = numbered(relation, types, tables.definitions.tables[oid], now);
    if (!tables.definitions.tables[oid]) {
      const table = published.find(holdsRelation) as PublishedTable;
      // Its load, which comes later, has these rows.
      if (table.publishedAs === undefined) return undefined;
      tables.add(table, columns, catalog);
    } else if (oid === relation.oid) tables.rename(oid, { schema: relation.schema, name: relation.name }, catalog);
    if (!tables.definitions.tables[oid]) return this.follow(relation, types);

    tables.alter(oid, columns, now);
    const key = otherKey(relation, tables.get(oid), oid);
    if (key) tables.setKey(oid, key);
    const [known, part] = [tables.get(oid), now?.parts.find((one) => one.oid === relation.oid)];
    if (part && !known.files[part.oid]) {
      const doubt = !part.wasCreatedAsPartition && "a partition has been attached";
      tables.update(oid, withDoubt(withParts(known, [part]), doubt));
    }
    tables.settle(oid);
    return oid;
  }

  /** Reads the catalog, and publishes the mapped tables. */
  private async look(): Promise<Look> {
    const startedAt = performance.now();
    const catalog = await this.database.tables();
    const rest = Math.max(LOOK_MS, (performance.now() - startedAt) * REST_FACTOR);
    const mapped = catalog.filter(({ table }) => this.targets.isMapped(table));
    const published = await this.publications.publish(mapped, { hasSlot: true });
    for (const table of published) if (table.publishedAs === undefined) this.report(awaitsLock(table));
    this.nextLookAt = performance.now() + rest;
    return { catalog, published };
  }

  private async typesOf({ columns }: Relation): Promise<string[]> {
    const ids = columns.map(({ typeOid, typeModifier }) => `${typeOid} ${typeModifier}`);
    if (ids.some((id) => !this.typeNames.has(id))) {
      const given = [columns.map(({ typeOid }) => typeOid), columns.map(({ typeModifier }) => typeModifier)];
      const rows = await this.database.query(sqlFile("source/capture-types"), given);
      for (const [at, [name]] of rows.entries()) this.typeNames.set(ids[at] as string, name as string);
    }
    return ids.map((id) => this.typeNames.get(id) as string);
  }
}

function isComplete({ published }: Look): boolean {
  return published.every(({ publishedAs }) => publishedAs !== undefined);
}

/** Whether a relation tells nothing new of its table. */
function describes(relation: Relation, types: string[], known: CapturedTable, oid: string): boolean {
  const hasName =
    oid !== relation.oid || (known.table.schema === relation.schema && known.table.name === relation.name);
  return hasName && !known.doubt && hasColumns(known, relation, types) && !otherKey(relation, known, oid);
}

/** A partition may have its columns in another order. */
function hasColumns({ columns }: Pick<CapturedTable, "columns">, relation: Relation, types: string[]): boolean {
  const typeOf = new Map(columns.map(({ name, type }) => [name, type]));
  return columns.length === types.length && relation.columns.every(({ name }, at) => typeOf.get(name) === types[at]);
}

/** The key that a relation shows, if the table is known by another. A partition may log more columns than its table's key. */
function otherKey(relation: Relation, known: CapturedTable, oid: string): number[] | undefined {
  const names = relation.columns.filter(({ isIdentity }) => isIdentity).map(({ name }) => name);
  const shown = known.columns.filter(({ name }) => names.includes(name)).map(({ number }) => number);
  const hasKey = known.key.length > 0 && known.key.every((number) => shown.includes(number));
  const isSame = hasKey && (oid !== relation.oid || shown.length === known.key.length);
  return relation.logsAllColumns || shown.length === 0 || isSame ? undefined : shown;
}

/**
 * Gives a relation's columns their numbers, which it does not state. If the catalog has moved on since, a name means
 * the column that had it before, or else the one that has it now. A name that neither knows was given for a while to a
 * column that both have, or else to one that has come and gone, which gets a number of its own.
 */
function numbered(
  relation: Relation,
  types: string[],
  known: CapturedTable | undefined,
  now: CatalogTable | undefined,
): CapturedColumn[] {
  const isCurrent = now && hasColumns(now, relation, types) && !(known && hasColumns(known, relation, types));
  if (isCurrent) return now.columns;
  const kept = known?.columns.filter((old) => relation.columns.some(({ name }) => name === old.name)) ?? [];
  const others = now?.columns.filter(({ number }) => !kept.some((old) => old.number === number)) ?? [];
  const isListed = ({ name }: CapturedColumn): boolean => relation.columns.some((column) => column.name === name);
  const unlisted = others.filter((one) => !isListed(one) && known?.columns.some(({ number }) => number === one.number));
  let unknown = Math.min(0, ...(known?.columns.map(({ number }) => number) ?? []));
  return relation.columns.map(({ name }, at) => ({
    ...([...kept, ...others].find((column) => column.name === name) ?? unlisted.shift() ?? { number: --unknown }),
    name,
    type: types[at] as string,
  }));
}
