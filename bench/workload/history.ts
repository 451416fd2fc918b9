export interface Workload {
  seed: number;
  tables: number;
  /** Of each table at the start, with the keys 1 to `rows`. */
  rows: number;
  columns: number;
  /** Where updates and deletes fall: on the newest keys, or on any. */
  keys: "recent" | "uniform";
  /** The number of changes in each file, dealt to the tables in turn. */
  batches: number[];
}

export interface PlannedChange {
  /** Counts from 1 through all batches. It is also the version of the row that the change writes. */
  position: number;
  table: number;
  operation: "I" | "U" | "D";
  id: number;
  versionBefore: number;
}

const RECENT_KEYS = 200_000;
export const DELETED = -1;
const INSERTS = 0.3;
const DELETES = 0.05;

export function tableNames({ tables }: Pick<Workload, "tables">): string[] {
  return Array.from({ length: tables }, (_, index) => `orders_${index}`);
}

/** The source database: it picks the changes, and so knows what each table must hold in the end. */
export class History {
  /** Per table, the version of each row that was touched. */
  readonly versions: Map<number, number>[];
  private readonly newestIds: number[];
  private position = 0;
  private state: number;

  constructor(private readonly workload: Workload) {
    this.versions = Array.from({ length: workload.tables }, () => new Map());
    this.newestIds = this.versions.map(() => workload.rows);
    this.state = workload.seed;
  }

  next(): PlannedChange {
    const table = this.position % this.workload.tables;
    const position = ++this.position;
    const versions = this.versions[table] as Map<number, number>;
    const newest = this.newestIds[table] as number;
    const dice = this.random();
    if (dice < INSERTS) {
      this.newestIds[table] = newest + 1;
      versions.set(newest + 1, position);
      return { position, table, operation: "I", id: newest + 1, versionBefore: 0 };
    }
    const id = this.liveId(newest, versions);
    const versionBefore = versions.get(id) ?? 0;
    const operation = dice < INSERTS + DELETES ? "D" : "U";
    versions.set(id, operation === "D" ? DELETED : position);
    return { position, table, operation, id, versionBefore };
  }

  private liveId(newest: number, versions: Map<number, number>): number {
    const span = this.workload.keys === "recent" ? Math.min(RECENT_KEYS, newest) : newest;
    for (;;) {
      const id = newest - Math.floor(this.random() * span);
      if (versions.get(id) !== DELETED) return id;
    }
  }

  /** A counter through MurmurHash3's finaliser, since `Math.random` takes no seed. */
  private random(): number {
    this.state = (this.state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.state ^ (this.state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }
}
