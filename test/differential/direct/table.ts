import type { Mode } from "../capture.js";
import type { Session, SourceType, SqlDatabase } from "../database.js";
import type { Random } from "../random.js";
import { SourceTable } from "../source-table.js";

/** With `none`, PostgreSQL does not log which row an update or a delete means. */
export type Identity = "default" | "full" | "index" | "none";

export interface TableDraw {
  name: string;
  mode: Mode;
  hasKey: boolean;
  identity: Identity;
  isPartitioned: boolean;
}

/** A table that direct capture follows, and what the judge must know of its past. */
export class DirectTable extends SourceTable {
  identity: Identity;
  /** Empty unless it is partitioned. The first is the default partition. */
  partitions: string[] = [];
  /** What has happened since it was last judged, after which only a comparison can give its rows. */
  readonly causesOfDoubt = new Set<string>();
  /** It has been judged once, so its initial load is over. */
  isLoaded = false;
  /** Whether `writes` is the number of rows that were loaded or sent. */
  isCounted = false;
  /** What has changed since it was last judged. */
  private readonly unjudged = new Set<"columns" | "files">();
  private names = 0;

  constructor(
    database: SqlDatabase,
    types: SourceType[],
    random: Random,
    readonly draw: TableDraw,
  ) {
    super(database, types, random, "public", draw.name, draw.mode, { form: "values" }, draw.hasKey);
    // A deferrable key is no replica identity.
    this.identity = this.hasDeferrableKey && draw.identity !== "none" ? "full" : draw.identity;
  }

  /** A name for one of its indexes or partitions. */
  newName(): string {
    return `${this.draw.name}_${++this.names}`;
  }

  override async create(session: Session): Promise<void> {
    const { isPartitioned } = this.draw;
    const parts = this.allColumns.map(({ name, type }) => `${name} ${type.sql}`);
    if (this.keys.length > 0) {
      const kind = this.identity === "index" ? "UNIQUE" : "PRIMARY KEY";
      parts.push(`${kind} (${this.keys})${this.hasDeferrableKey ? " DEFERRABLE" : ""}`);
    }
    await session.run("BEGIN");
    await session.run(
      `CREATE TABLE ${this.name} (${parts.join(", ")})${isPartitioned ? " PARTITION BY RANGE (id)" : ""}`,
    );
    for (const key of this.keys) await session.run(`ALTER TABLE ${this.name} ALTER ${key} SET NOT NULL`);
    for (const bounds of isPartitioned ? ["DEFAULT", "FOR VALUES FROM (1) TO (3)", "FOR VALUES FROM (3) TO (8)"] : []) {
      this.partitions.push(this.newName());
      await session.run(`CREATE TABLE ${this.partitions.at(-1)} PARTITION OF ${this.name} ${bounds}`);
    }
    await this.applyIdentity(session);
    await session.run("COMMIT");
  }

  /** A partition does not inherit its table's identity. */
  async applyIdentity({ run, rows }: Session, names = [this.name, ...this.partitions]): Promise<void> {
    for (const name of names) {
      const [{ index } = {}] = await rows(
        `SELECT indexrelid::regclass::text AS index FROM pg_index WHERE indrelid = '${name}'::regclass AND indisunique`,
      );
      const none = this.keys.length === 0 || this.hasDeferrableKey ? "DEFAULT" : "NOTHING";
      const clause = { default: "DEFAULT", full: "FULL", index: `USING INDEX ${index}`, none }[this.identity];
      await run(`ALTER TABLE ${name} REPLICA IDENTITY ${clause}`);
    }
  }

  /** The catalog shows only the result of several statements, so one may hide what another did. */
  changeColumns(): void {
    if (!this.isLoaded) this.causesOfDoubt.add("DDL during the load");
    if (this.unjudged.size > 0) this.causesOfDoubt.add("DDL after other DDL");
    this.unjudged.add("columns");
  }

  renewFiles(): void {
    if (this.unjudged.has("columns")) this.causesOfDoubt.add("DDL after other DDL");
    this.unjudged.add("files");
  }

  /** It has been found equal. */
  settle(): void {
    this.isLoaded = true;
    this.causesOfDoubt.clear();
    this.unjudged.clear();
  }
}
