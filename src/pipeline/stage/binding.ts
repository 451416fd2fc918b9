import pLimit from "p-limit";
import { attemptId } from "../../model/digest.js";
import { type EngineName, LAKE_AT } from "../../model/engines.js";
import { StagemergeError } from "../../model/errors.js";
import { sharingCalls } from "../../model/shared-call.js";
import type { TableName } from "../../model/table-name.js";
import type { TableMap } from "../../settings/map/table-map.js";
import { NumberedLog } from "../../storage/stores/numbered-log.js";
import { TableLog } from "../commit/table-log.js";
import type { Stage } from "./stage.js";

/** A _home_ is the text that names a lake or a Spark server. It holds no secret. */
export interface BindingRecord {
  id: string;
  /** The home of the tables that are not in `tables`. */
  target: string;
  tables?: Record<TableName, string>;
  /** What `stagemerge move` has begun to move. */
  moving?: TableName[] | "all";
}

/** What the settings say of the engines. */
export interface Homes {
  usual: EngineName;
  /** Undefined if the settings do not have that engine. */
  homeOf(engine: EngineName): string | undefined;
}

/**
 * Ties each table to the engine that it was first merged on. A forgotten `engine.url`, or another `engine` in an entry,
 * can then neither send batches elsewhere nor begin a second table.
 */
export class Binding {
  private readonly log: NumberedLog<BindingRecord>;
  private readonly inTurn = pLimit(1);
  private number = 0;
  private record: BindingRecord | undefined;
  private isRead = false;
  private isChecked = false;

  constructor(
    private readonly stage: Stage,
    private readonly map: TableMap,
    private readonly homes: Homes,
  ) {
    this.log = new NumberedLog(stage.store, "binding");
  }

  get usual(): EngineName {
    return this.homes.usual;
  }

  /** Reads the record as it is now. The merges of hundreds of tables ask at once, so they share their listings. */
  readonly current = sharingCalls(async () => {
    const number = await this.log.newestNumber();
    if (number !== this.number) [this.record, this.number] = [await this.log.get(number), number];
    return this.record;
  });

  /** Reads, once, what `engineOf` goes by. Without a cluster there is no choice. */
  async read(): Promise<void> {
    if (this.isRead || this.homes.homeOf("spark") === undefined) return;
    await Promise.all([this.stage.newest(), this.current()]);
    this.isRead = true;
  }

  /** The engine that the settings give a table. One that the map no longer leads to stays where it is. */
  engineOf(table: TableName): EngineName {
    if (this.homes.homeOf("spark") === undefined) return "embedded";
    const source = this.stage.knownHead(table)?.source;
    const rule = this.map.ruleOf(table, source);
    if (rule) return rule.engine ?? this.usual;
    return source && this.record ? engineAt(homeIn(this.record, table)) : this.usual;
  }

  /** Fails if the settings would merge any table elsewhere than it is. A process does this once, before its work. */
  async check(): Promise<void> {
    if (this.isChecked) return;
    await this.read();
    const record = await this.current();
    if (!record) return;
    // A sealed stage says where it has gone.
    if (record.moving) await this.stage.newest();
    if (record.moving) throw beingMoved(record.moving);
    await this.checkHomes(record);
    this.isChecked = true;
  }

  async checkHomes(record: BindingRecord): Promise<void> {
    for (const table of await this.tables()) await this.refuseOtherHome(record, table);
  }

  /** Ties a new table to its engine, or fails if the table has been moved since `check`. It precedes every plan. */
  async claim(table: TableName): Promise<void> {
    await this.read();
    const known = await this.current();
    if (known && !known.moving && homeIn(known, table) === this.wantedFor(table)) return;
    await this.stage.newest();
    await this.update(async (record) => {
      if (record.moving === "all" || record.moving?.includes(table)) throw beingMoved(record.moving);
      await this.refuseOtherHome(record, table);
      return withHome(record, table, this.wantedFor(table));
    });
  }

  /** The stage's own id, made on first use. It is part of every Delta `txnAppId`. */
  async stageId(): Promise<string> {
    return (this.record ?? (await this.update((record) => record))).id;
  }

  /** Takes the word of the settings for where each table is. */
  async rebind(): Promise<void> {
    await this.read();
    if (!(await this.current())) return;
    const tables = await this.tables();
    await this.update(({ id, moving }) =>
      tables.reduce<BindingRecord>((record, table) => withHome(record, table, this.wantedFor(table)), {
        id,
        target: this.wantedFor(),
        moving,
      }),
    );
  }

  /** Changes the record, or makes the first. `change` runs again if another process was quicker. */
  update(change: (record: BindingRecord) => BindingRecord | Promise<BindingRecord>): Promise<BindingRecord> {
    return this.inTurn(async () => {
      for (;;) {
        await this.current();
        const { record, number } = this;
        const next = await change(record ?? { id: attemptId(), target: this.wantedFor() });
        if (JSON.stringify(next) === JSON.stringify(record)) return next;
        if (await this.log.put(number + 1, next)) return (await this.current()) ?? next;
      }
    });
  }

  private async tables(): Promise<TableName[]> {
    return Object.keys((await this.stage.newest()).heads) as TableName[];
  }

  private wantedFor(table?: TableName): string {
    return this.homes.homeOf(table ? this.engineOf(table) : this.usual) as string;
  }

  private async refuseOtherHome(record: BindingRecord, table: TableName): Promise<void> {
    const [home, wanted] = [homeIn(record, table), this.wantedFor(table)];
    if (home === wanted || !(await new TableLog(this.stage.store, table).hasBegun())) return;
    const [from, to] = [engineAt(home), engineAt(wanted)];
    const move =
      to === "spark" ? `\`stagemerge move ${table} --to spark\`` : `\`stagemerge move ${table} --to embedded\``;
    const fix =
      from === to
        ? "Correct `engine.url` or `lake`, or use another `stage.url`."
        : `To leave it there, give its \`map\` entry \`engine: ${from}\`, or correct \`engine\`. ` +
          `To move it, keep \`engine.url\` set and run ${move}.`;
    throw new StagemergeError(
      "config",
      `This stage merges into ${home}, but the settings name ${wanted} for ${table}`,
      {
        fix: `${fix} If the same tables are now reached this way, run \`stagemerge rebind\`.`,
      },
    );
  }
}

export function homeIn({ tables, target }: BindingRecord, table: TableName): string {
  return tables?.[table] ?? target;
}

export function withHome(record: BindingRecord, table: TableName, home: string): BindingRecord {
  if (homeIn(record, table) === home) return record;
  return { ...record, tables: { ...record.tables, [table]: home } };
}

export function engineAt(home: string): EngineName {
  return home.startsWith(LAKE_AT) ? "embedded" : "spark";
}

export function beingMoved(moving: TableName[] | "all"): StagemergeError {
  const what = moving === "all" ? "This pipeline" : moving.join(" and ");
  return new StagemergeError("config", `${what} is being moved`, {
    fix: "Wait for `stagemerge move` to end, or run it again if it was interrupted. Then change the settings as it says.",
  });
}
