import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type SettingsInput, Stagemerge, type StagemergeError } from "../../src/index.js";
import type { Capture, CapturedTable } from "./capture.js";
import { compareTable } from "./compare.js";
import { FAMILIES, type Family } from "./families.js";
import { Random } from "./random.js";

const MOST_STOPS = 40;

/** Loads a capture as a user would: in random pieces, following the fix of every stop that is justified. */
export class CaptureLoad {
  /** What each stop said. */
  readonly stops: string[] = [];
  /** The `types` of each table. */
  private readonly types: Record<string, Record<string, string>>;
  /** Whether the stream gives them, by schemas or by DDL. */
  private readonly hasTypes: boolean;
  private readonly random: Random;
  private readonly maxBytes: string;
  private hasBegunEpoch = false;

  /** `folder` gets the files, the settings, the stage and the lake. */
  constructor(
    private readonly capture: Capture,
    private readonly folder: string,
  ) {
    this.random = new Random(`load ${capture.seed}`);
    this.maxBytes = this.random.pick(["32MB", "32MB", "64KB"]);
    const { tables, round } = capture;
    this.hasTypes = round.schemas || round.dialect === "mysql";
    this.types = Object.fromEntries(tables.map((table) => [table.name, this.hasTypes ? {} : typesOf(table)]));
  }

  async run(): Promise<void> {
    const files = this.cut(this.capture.records, 7).map((records, index) => {
      const path = join(this.folder, `${index}.jsonl`);
      writeFileSync(path, `${records.join("\n")}\n`);
      return path;
    });
    for (const paths of this.cut(files, 4)) while (!(await this.use((stagemerge) => this.load(stagemerge, paths))));
  }

  /** How the tables differ from the source's. */
  differences(): Promise<string[]> {
    const { schema, tables } = this.capture;
    return this.use(async (stagemerge) => {
      const differences: string[] = [];
      for (const table of tables) {
        const result = await stagemerge.query(`SELECT * FROM bronze.${schema}.${table.name}`);
        const isTyped = (column: string): boolean => this.hasTypes && !this.types[table.name]?.[column];
        const found = await compareTable(table, result, isTyped);
        differences.push(...found.map((difference) => `${table.name} (${table.mode}): ${difference}`));
      }
      return differences;
    });
  }

  private cut<Item>(items: Item[], mostCuts: number): Item[][] {
    const cuts = this.random.several(0, mostCuts, () => this.random.integer(0, items.length));
    const bounds = [...new Set([0, ...cuts, items.length])].sort((a, b) => a - b);
    return bounds.slice(1).map((end, index) => items.slice(bounds[index], end));
  }

  /** False after a stop, whose fix has then been followed. */
  private async load(stagemerge: Stagemerge, paths: string[]): Promise<boolean> {
    const [error] = (await stagemerge.load(paths)).errors;
    if (!error) return true;
    const stop = `${error.message}\n${error.fix}`;
    const isNew = this.stops.at(-1) !== stop && this.stops.length < MOST_STOPS;
    this.stops.push(stop);
    if (!isNew) throw new Error(`Following the fix did not help: ${stop}`);
    const isFixed =
      this.declareType(error) ||
      (await this.skipDdl(stagemerge, error)) ||
      (await this.beginEpoch(stagemerge, error)) ||
      (await this.sweep(stagemerge, error));
    if (!isFixed) throw new Error(`A stop that the input does not justify: ${stop}`);
    return false;
  }

  /** Justified by a value that no Delta type of its kind holds, or by a float whose type nothing gave. */
  private declareType({ message, fix = "" }: StagemergeError): boolean {
    const { schema, tables } = this.capture;
    const [, name = "", advice = ""] = /^Declare (\w+) under `types` .*, as (.*)\.$/.exec(fix) ?? [];
    const table = tables.find((one) => message.includes(`${schema}.${one.name}`));
    const isJustified = table?.everyColumn.some(
      (column) =>
        column.name === name && (column.exceedsDelta || (!this.hasTypes && /float|double/.test(column.family))),
    );
    if (!table || !isJustified || !advice.includes("string")) return false;
    this.types[table.name] = { ...this.types[table.name], [name]: "string" };
    return true;
  }

  /** Justified by a default or a new type whose values only the source knows. The snapshot that the fix asks for is in the capture. */
  private async skipDdl(stagemerge: Stagemerge, { message, fix = "" }: StagemergeError): Promise<boolean> {
    const [, id] = /`stagemerge ddl skip (\w+)`.* incremental snapshot/.exec(fix) ?? [];
    const clauses = this.capture.tables.flatMap(({ doubtfulClauses }) => doubtfulClauses);
    if (!id || !clauses.some((clause) => message.includes(clause))) return false;
    await stagemerge.skipDdl(id);
    return true;
  }

  /** Justified once, where MySQL's positions go on in another server's log and no GTID says how. */
  private async beginEpoch(stagemerge: Stagemerge, { fix = "" }: StagemergeError): Promise<boolean> {
    const { dialect, gtids, incident } = this.capture.round;
    const isNewLog = dialect === "mysql" && (incident === "failover-snapshot" || (incident === "failover" && !gtids));
    if (!isNewLog || this.hasBegunEpoch || !fix.includes("`stagemerge epoch`")) return false;
    this.hasBegunEpoch = true;
    await stagemerge.beginEpoch();
    return true;
  }

  /** Justified where a second snapshot sent at most one row of the table, which has no room for both marks. */
  private async sweep(stagemerge: Stagemerge, { fix = "" }: StagemergeError): Promise<boolean> {
    const [, table = "", name] = /`stagemerge sweep (\w+\.\w+\.(\w+))`/.exec(fix) ?? [];
    const rows = this.capture.records
      .map((line) => JSON.parse(line))
      .map((record) => record?.payload ?? record)
      .filter((event) => event?.op === "r" && event.source.snapshot !== "incremental");
    const placeOf = ({ source }) => `${source.lsn} ${source.file} ${source.pos}`;
    const second = rows.filter((row) => placeOf(row) === placeOf(rows.at(-1)));
    if (
      !name ||
      second.filter(({ source }) => source.table === name && (source.schema ?? source.db) === this.capture.schema)
        .length > 1
    )
      return false;
    await stagemerge.sweep(table);
    return true;
  }

  private async use<Result>(work: (stagemerge: Stagemerge) => Promise<Result>): Promise<Result> {
    const { schema, tables, round } = this.capture;
    const settings: SettingsInput = {
      stage: { maxBytes: this.maxBytes },
      map: tables.map(({ name, mode, keys }) => ({
        source: `${schema}.${name}`,
        mode,
        types: this.types[name],
        // PostgreSQL names the key only in Kafka's message keys.
        keys: round.dialect === "postgresql" && keys.length > 0 ? keys : undefined,
      })),
    };
    const config = join(this.folder, "stagemerge.yaml");
    writeFileSync(config, JSON.stringify(settings, null, 1));
    const stagemerge = await Stagemerge.open({ config });
    return work(stagemerge).finally(() => stagemerge.close());
  }
}

/** What a user declares for records without schemas or DDL, which send dates as numbers and bytes as text. */
function typesOf({ everyColumn }: CapturedTable): Record<string, string> {
  return Object.fromEntries(
    everyColumn.flatMap(({ name, family }) => {
      const { declared }: Family = FAMILIES[family];
      return declared ? [[name, declared]] : [];
    }),
  );
}
