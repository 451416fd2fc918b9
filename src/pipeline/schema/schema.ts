import { type Cell, type Column, type ColumnType, isColumnType } from "../../model/column.js";
import type { DeclaredAs } from "../../model/ddl/parsed-ddl.js";
import type { TypedName } from "../../model/engine.js";
import type { Mode } from "../../model/modes.js";
import { findByName } from "../../model/names.js";
import { compareRanks, type Ordered, type Rank } from "../../model/rank.js";
import type { Shard } from "../../model/shards.js";
import type { FormatName } from "../../model/store.js";
import type { ConversionOption } from "../../model/types/declared-type.js";
import type { Digits } from "../../model/types/widening.js";
import type { DecimalForms } from "./decimal-forms.js";
import type { KeylessState } from "./keyless.js";
import type { Statement } from "./stated-types.js";

/** What stagemerge knows of a table's columns. It is data, and travels with each plan. */
export interface TableSchema extends KeylessState {
  mode: Mode;
  /** Set if the rows go to plain files. These are never rewritten, so their columns never change type. */
  landing?: { template: string; format: FormatName };
  columns: SchemaColumn[];
  /** Column ids; empty while no key is known. */
  keys: number[];
  /** Where the key came from: the `keys` setting as it was then, or the first record that named it. */
  keysFrom?: { declared: string[] } | { named: Ordered };
  /** Of a combined table without a declared key: the indexes of the shards that are known to have its key. */
  keyNamedBy?: number[];
  /** With a declared key: the one that the records name, which shows whether rows share the declared one. */
  recordKeys?: string[];
  /** The name of the primary key's constraint, if DDL has given it. */
  keyName?: string;
  /** DDL has stated a primary key. */
  hasPrimaryKey?: boolean;
  /** The stated types of columns that the table does not have yet. */
  awaited?: { name: string; stated?: Statement[] }[];
  /** The source's dictionary has described the table, so a column without a stated type is one that it no longer has. */
  hasDictionary?: boolean;
  /** The columns that only the before images of deletes have named. */
  namedByDeletes?: string[];
  decimals?: DecimalForms;
  /** For each excluded name, and each that `renameColumns` gives one, the source column that is kept out of the table. */
  exclusions?: Record<string, string>;
  /** Every entry that `renameColumns` has had, so that a column is found under all its names if it is excluded. */
  renames?: StagedRename[];
  /** The source columns that an exclusion has taken out of the table, which shows that it is spelled right. */
  removed?: string[];
  /** The zone in which its timestamps were read. */
  timeZone?: string;
  /** The digits of the unit in which all its counted times were read, if `format.timePrecisionMode` gave one. */
  timeDigits?: number;
  /** The rank at which the present source table took the name. Changes below it were of another table, and are skipped. */
  beganAt?: Rank;
  /** The stream has created the table, and no row has come since. */
  isEmpty?: boolean;
  /** DDL up to this rank was applied as to an empty table, so a row that ranks below it cannot be read. */
  emptyBefore?: Rank;
  /** The last DDL or plan whose result the stream cannot tell. A comparison ends the doubt. For `misses`, see keyless-doubt.ts. */
  unknownResult?: { ddl: string; cause: string; mayRemoveRows: boolean; misses?: Ordered[] };
  /** Names the settings by which its rows are filtered, computed and masked. See reshaping.ts. */
  shaping?: string;
  /** Columns of the table that a rename has left empty. See keep-feed.ts. */
  vacated?: string[];
  /** Of a combined table: its shards, as far as they had been staged at the last plan. */
  shards?: Pick<Shard, "name" | "since">[];
  nextId: number;
  /** The DDL that has been dealt with, by id. */
  ddl: string[];
  /** What DDL did to column names, in position order. It lets a record from before a DDL find its columns. */
  log: ColumnEvent[];
}

export interface StagedRename {
  from: string;
  to: string;
  /** Set once the entry is gone: the last batch that may have the new name. In later ones that is another column's. */
  through?: number;
  /** No rename: the column got a mask after that batch, and so must leave with the values that it had. */
  isRemasked?: boolean;
  /** The column has been excluded, and taken out of the table. */
  hasLeft?: boolean;
}

export interface SchemaColumn extends Column {
  /** Stays through renames and conversions, and is never used again. */
  id: number;
  /** Its name at the source today; undefined for stagemerge's own columns. */
  source: string | undefined;
  /** Where the type came from. `unknown`: nowhere yet, as the column has only been NULL. */
  origin: "declared" | "table" | "source" | "inferred" | "unknown";
  /** The conversion option that `types` gives it. */
  reading?: ConversionOption;
  /** No record has named it yet, so a record's column may claim it in any letter case. */
  unclaimed?: boolean;
  /** It was in the table when that was taken over from a stage that is lost, or that was newer than this one. */
  isInherited?: boolean;
  /** Of an inferred number: the most digits seen. */
  digits?: Digits;
  /** Of an exact number: the most digits seen after the point, and whether one was sent otherwise, as `1.50` for `1.5`. */
  mostFractionDigits?: number;
  isRespelled?: boolean;
  /** Of a boolean: the source has since called it something else. */
  wasRetyped?: boolean;
  /** The column's type at the source by the newest DDL that stated one, and that DDL's rank. */
  declaredAs?: DeclaredAs & { rank: Rank };
  /** How Debezium sends the column, in rank order. Values are read by that only once `followsStated` is set. */
  stated?: Statement[];
  followsStated?: boolean;
  /** The first DDL that stated its type also changed it, so the unit of its older values is not known. */
  hasUnknownPast?: boolean;
  /** Set once a time that is sent as a count was too large to be in milliseconds. */
  hasShownUnit?: boolean;
  /** The source has widened it from this type, whose values need converting. */
  widenedFrom?: ColumnType;
  /** The rank of the record that first had it. */
  firstSeen?: Rank;
  /** An export has the column. Its rows rank lowest, and do not set `firstSeen`. */
  isExported?: boolean;
  /** What the source gave to the rows that were there before the column: as JSON, and in today's type. */
  default?: string;
  fill?: Cell;
  /** In a combined table: the same for each shard that has added the column, by its index. */
  shardDefaults?: Record<number, ShardDefault>;
  /** Somebody removed the column from the table. */
  lost?: boolean;
}

export interface ShardDefault extends Pick<SchemaColumn, "default" | "fill"> {
  ddl: string;
  /** The shard had dropped a column of this name, whose values must go. Otherwise only NULLs get the default. */
  replaces: boolean;
}

/** Where a DDL has caused an event. */
export interface Occurrence extends Ordered {
  ddl: string;
  /** Set if a shard's rows are not yet as the event leaves them. Its changes are folded again from this rank. */
  refillsFrom?: Rank;
}

/** `others` says where the other shards of a combined table have had the event, by their indexes. */
export type ColumnEvent = Occurrence & EventDetail & { others?: Record<number, Occurrence> };

export type EventDetail = { name: string } & (
  | { kind: "add"; rewrites: boolean }
  | { kind: "drop" }
  /** `loadedAt` is the rank of an initial load that ranks before this DDL, yet has the new name. */
  | { kind: "rename"; to: string; loadedAt?: Rank }
);

/** A row's cells by column id. A column that is absent has undefined. */
export type Cells = (Cell | undefined)[];

export function emptySchema(mode: Mode): TableSchema {
  return { mode, columns: [], keys: [], nextId: 0, ddl: [], log: [] };
}

/** The columns that the table has, or is to have. */
export function storedColumns(schema: TableSchema): SchemaColumn[] {
  return schema.columns.filter((column) => !column.lost);
}

/** Leaves out the changes of tables that had the name before the present one. */
export function ofPresentTable<Change extends Ordered>({ beganAt }: TableSchema, changes: Change[]): Change[] {
  return beganAt === undefined ? changes : changes.filter(({ rank }) => compareRanks(rank, beganAt) >= 0);
}

export function sourceName({ source }: SchemaColumn): string {
  return source as string;
}

export function namesIn(event: ColumnEvent): string[] {
  return event.kind === "rename" ? [event.name, event.to] : [event.name];
}

/** Whether the source has dropped a column; it stays in the table. Its first record may come after that DDL. */
export function isDropped(log: ColumnEvent[], name: string): boolean {
  return log.findLast((event) => findByName(namesIn(event), name, String) !== undefined)?.kind === "drop";
}

/** Gives the schema as the table really is: people create tables beforehand, and alter them by hand. */
export function reconcile(known: TableSchema, actual: TypedName[], ownNames: string[]): TableSchema {
  const schema = structuredClone(known);
  const unmatched = new Map(actual.map((column) => [column.name.toLowerCase(), column]));
  for (const column of schema.columns) {
    const found = unmatched.get(column.name.toLowerCase());
    unmatched.delete(column.name.toLowerCase());
    if (!found || !isColumnType(found.type)) {
      column.lost = true;
      continue;
    }
    if (found.type !== column.type) Object.assign(column, { type: found.type, origin: "table", digits: undefined });
    Object.assign(column, { name: found.name, lost: undefined });
  }
  for (const [folded, { name, type }] of unmatched) {
    if (!isColumnType(type) || schema.vacated?.includes(name)) continue;
    const source = ownNames.includes(folded) ? undefined : name;
    schema.columns.push({ id: schema.nextId++, name, type, source, origin: "table", unclaimed: true });
  }
  return schema;
}
