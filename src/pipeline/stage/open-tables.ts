import type { Summarizer } from "../../model/batch-summary.js";
import { blankSourceState, type Manifest, noCounts, type TableHead } from "../../model/manifest.js";
import type { Shard, ShardEntry } from "../../model/shards.js";
import type { SourceTable, TableName } from "../../model/table-name.js";
import type { Route } from "../../settings/map/table-map.js";
import { ChangeColumns } from "./change-columns.js";
import { Origins } from "./origins.js";
import { ChangeIndex } from "./stage-search.js";

export interface OpenTable {
  target: TableName;
  head: TableHead;
  changes: ChangeColumns;
  /** Searches `changes`. */
  index: ChangeIndex<ChangeColumns>;
  origins: Origins;
  /** Of a combined table: what `changes` have of each shard. */
  shards: Record<number, ShardEntry>;
  /** The shard that each route's last change was of, which spares a search among hundreds. */
  claims: Map<Route, { connector: string | undefined; shard: Shard }>;
  /** Undefined while it has no changes. */
  summarizer?: Summarizer;
  /** See `BatchEntry`. */
  steppedBack?: number;
  /** Some of its rows may be newer than their positions. */
  hasReadAhead?: boolean;
}

/** `batch` is the number of the open batch. */
type HeadEdit = (head: TableHead, batch: number) => void;

/** Each table's head and changes in the open batch. A head is copied from the last manifest before it is changed. */
export class OpenTables {
  private readonly kept = new Map<TableName, OpenTable>();
  private readonly edits: [TableName, HeadEdit][] = [];

  constructor(
    private readonly committed: Manifest["heads"],
    private readonly batch: number,
  ) {}

  /** What the caller changes in a newly opened table is lost unless it calls `keep`. */
  open(target: TableName, source: SourceTable): OpenTable {
    const known = this.kept.get(target);
    if (known) return known;
    const blank = { ...blankSourceState(source), batch: 0, counts: noCounts() };
    const head = structuredClone(this.committed[target]) ?? blank;
    const changes = new ChangeColumns(this.batch);
    return {
      target,
      head,
      changes,
      index: new ChangeIndex(changes),
      origins: new Origins(),
      shards: {},
      claims: new Map(),
    };
  }

  keep(table: OpenTable): void {
    this.kept.set(table.target, table);
  }

  /** Changes a table's head, now and after every rebase. Returns false for a table that has nothing staged, and so no head. */
  editHead(target: TableName, edit: HeadEdit): boolean {
    const source = this.headOf(target)?.source;
    if (!source) return false;
    const table = this.open(target, source);
    edit(table.head, this.batch);
    this.keep(table);
    this.edits.push([target, edit]);
    return true;
  }

  redoEditsOf(old: OpenTables): void {
    for (const [target, edit] of old.edits) this.editHead(target, edit);
  }

  headOf(target: TableName): TableHead | undefined {
    return this.kept.get(target)?.head ?? this.committed[target];
  }

  heads(): Map<TableName, TableHead> {
    const heads = new Map(Object.entries(this.committed) as [TableName, TableHead][]);
    for (const [target, { head }] of this.kept) heads.set(target, head);
    return heads;
  }

  withChanges(): OpenTable[] {
    return [...this.kept.values()].filter(({ changes }) => changes.length > 0);
  }
}
