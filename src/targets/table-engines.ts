import type { Capabilities, Engine, QueryResult, VersionOf } from "../model/engine.js";
import type { EngineName, Engines } from "../model/engines.js";
import { isKind, StagemergeError } from "../model/errors.js";
import type { FormatName, Store } from "../model/store.js";
import type { TableName } from "../model/table-name.js";
import type { Settings } from "../settings/settings.js";
import { tablesNamedIn } from "./named-tables.js";
import { targetOf } from "./target.js";

/** Which engine each table has. */
export interface EngineChoice {
  /** Reads what `engineOf` goes by. */
  read(): Promise<void>;
  engineOf(table: TableName): EngineName;
  /** The engine of a query that names no table. */
  readonly usual: EngineName;
}

/** Hands each call to the engine of its table. An engine is loaded when the first table needs it. */
export class TableEngines implements Engines {
  private readonly opening = new Map<EngineName, Promise<Engine>>();
  private readonly opened = new Map<EngineName, Engine>();
  private isClosed = false;

  constructor(
    private readonly settings: Settings,
    private readonly store: Store,
    private readonly choice: EngineChoice,
  ) {}

  describe: Engine["describe"] = async (...args) => (await this.of(args[0])).describe(...args);
  isEmpty: Engine["isEmpty"] = async (...args) => (await this.of(args[0])).isEmpty(...args);
  history: Engine["history"] = async (...args) => (await this.of(args[0])).history(...args);
  findLostFile: Engine["findLostFile"] = async (...args) => (await this.of(args[0])).findLostFile(...args);
  folderOf: Engine["folderOf"] = async (...args) => (await this.of(args[0])).folderOf(...args);
  create: Engine["create"] = async (...args) => (await this.of(args[0])).create(...args);
  drop: Engine["drop"] = async (...args) => (await this.of(args[0])).drop(...args);
  addColumns: Engine["addColumns"] = async (...args) => (await this.of(args[0])).addColumns(...args);
  rewrite: Engine["rewrite"] = async (...args) => (await this.of(args[0])).rewrite(...args);
  dropLostFiles: Engine["dropLostFiles"] = async (...args) => (await this.of(args[0])).dropLostFiles(...args);
  merge: Engine["merge"] = async (...args) => (await this.of(args[0].table)).merge(...args);
  defineExternal: Engine["defineExternal"] = async (...args) => (await this.of(args[0])).defineExternal(...args);
  committed: Engine["committed"] = async (...args) => (await this.of(args[0])).committed(...args);
  lookUp: Engine["lookUp"] = async (...args) => (await this.of(args[0].table)).lookUp(...args);
  maintain: Engine["maintain"] = async (...args) => (await this.of(args[0])).maintain(...args);

  /** A merge is planned on a table that has been described, so its engine is open. */
  explain: Engine["explain"] = (...args) =>
    (this.opened.get(this.choice.engineOf(args[0].table)) as Engine).explain(...args);

  formatOf(table: TableName): FormatName {
    return targetOf(this.settings, this.choice.engineOf(table)).format;
  }

  capabilitiesOf(table: TableName): Capabilities {
    return targetOf(this.settings, this.choice.engineOf(table)).capabilities;
  }

  query(sql: string, table?: TableName): Promise<QueryResult> {
    return this.onEngineOf(table ? [table] : tablesNamedIn(sql), (engine) => engine.query(sql));
  }

  queryAt(sql: string, versionOf: VersionOf): Promise<QueryResult> {
    return this.onEngineOf(
      tablesNamedIn(sql),
      async (engine) =>
        engine.queryAt?.(sql, versionOf) ??
        (await import("./spark/at-versions.js")).queryAtVersions(engine, sql, versionOf),
    );
  }

  /** Spark reads the embedded engine's tables through its catalog, so it runs a query that has tables of both. */
  private async onEngineOf(tables: TableName[], run: (engine: Engine) => Promise<QueryResult>): Promise<QueryResult> {
    await this.choice.read();
    const names = new Set(tables.map((name) => this.choice.engineOf(name)));
    const [name = this.choice.usual] = names;
    if (names.size <= 1) return run(await this.open(name));
    return run(await this.open("spark")).catch((cause: unknown) => {
      if (!isKind(cause, "engine")) throw cause;
      const fix =
        "The query has tables of both engines, so Spark runs it. Write Spark SQL. If Spark lacks a table of the embedded engine, run `stagemerge register`.";
      throw new StagemergeError("engine", cause.message, { fix, cause });
    });
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all([...this.opening.values()].map(async (engine) => (await engine.catch(() => {}))?.close()));
  }

  private async of(table: TableName): Promise<Engine> {
    await this.choice.read();
    return this.open(this.choice.engineOf(table));
  }

  private async open(name: EngineName): Promise<Engine> {
    if (this.isClosed && !this.opening.has(name)) throw new StagemergeError("transient", "The engine has been closed");
    const opening = this.opening.get(name) ?? targetOf(this.settings, name).open(this.store);
    this.opening.set(name, opening);
    try {
      const engine = await opening;
      this.opened.set(name, engine);
      return engine;
    } catch (error) {
      this.opening.delete(name);
      throw error;
    }
  }
}
