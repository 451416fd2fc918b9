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
  /** GoldenGate's JSON by default. */
  format?: "debezium" | "debezium with schemas";
  /** Text keys and escapes; in Debezium's records also updates that leave out a column, and no before images. */
  mixed?: boolean;
  /** In place of inserts, updates and deletes: `SET id = id + 1` in one transaction, or a connector's snapshot. */
  bulk?: "key shift" | "snapshot";
}

export interface PlannedChange {
  /** Counts from 1 through all batches. It is also the version of the row that the change writes. */
  position: number;
  table: number;
  /** R is a row that a snapshot has read. */
  operation: "I" | "U" | "D" | "R";
  id: number;
  /** Differs from `id` in a key change. */
  idBefore: number;
  versionBefore: number;
}

const RECENT_KEYS = 200_000;
export const DELETED = -1;
/** A smaller table only grows, so that there is always a row to update. */
const FEWEST_KEYS = 100;
const INSERTS = 0.3;
const DELETES = 0.05;

export function tableNames({ tables }: Pick<Workload, "tables">): string[] {
  return Array.from({ length: tables }, (_, index) => `orders_${index}`);
}

export function changeCount({ batches }: Workload): number {
  return batches.reduce((sum, size) => sum + size, 0);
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
    const { bulk } = this.workload;
    if (bulk === "key shift") {
      versions.set(1, DELETED).set(position + 1, position);
      return { position, table, operation: "U", id: position + 1, idBefore: position, versionBefore: 0 };
    }
    const dice = this.random();
    if (bulk === "snapshot" || dice < INSERTS || newest < FEWEST_KEYS) {
      this.newestIds[table] = newest + 1;
      versions.set(newest + 1, position);
      return { position, table, operation: bulk ? "R" : "I", id: newest + 1, idBefore: 0, versionBefore: 0 };
    }
    const id = this.liveId(newest, versions);
    const versionBefore = versions.get(id) ?? 0;
    const operation = dice < INSERTS + DELETES ? "D" : "U";
    versions.set(id, operation === "D" ? DELETED : position);
    return { position, table, operation, id, idBefore: id, versionBefore };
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
