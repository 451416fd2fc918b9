import type { Stagemerge, StagemergeError, TableStatus } from "../../../src/index.js";
import type { WorkerLab } from "../../support/worker.js";
import { compareTable } from "../compare.js";
import type { DirectTable } from "./table.js";
import type { DirectWorkload } from "./workload.js";

const MOST_STOPS = 12;
const LONGEST_CATCH_UP_MS = 90_000;

/** Catches up while the source is at rest, and has PostgreSQL say whether each table is right. */
export class Judge {
  /** The `types` of each table, which the settings share. */
  readonly types: Record<string, Record<string, string>>;
  /** How many rows of each table had been repaired when it was last judged. */
  private readonly repaired = new Map<DirectTable, number>();

  constructor(
    private readonly lab: WorkerLab,
    private readonly workload: DirectWorkload,
    private readonly start: WorkerLab["start"],
  ) {
    this.types = Object.fromEntries(workload.drawn.map(({ name }) => [name, {}]));
  }

  async differences(): Promise<string[]> {
    const stop = await this.catchUp();
    if (stop) return [`A stop that the input does not justify: ${stop.message}\n${stop.fix}`];
    return this.lab.use(async (stagemerge) => {
      const found: string[] = [];
      const statuses = await stagemerge.status();
      for (const table of this.workload.tables) {
        const status = statuses.find(({ source }) => source.endsWith(table.name));
        const own = status ? await this.differencesOf(stagemerge, table, status) : ["it has no status"];
        found.push(...own.map((text) => `${table.name} (${table.mode}, identity ${table.identity}): ${text}`));
      }
      return found;
    });
  }

  /** Resolves to a stop that is not justified. */
  private async catchUp(): Promise<StagemergeError | undefined> {
    for (let stops = 0; ; stops++) {
      const { errors } = await this.start({ untilCaughtUp: true, maxDuration: LONGEST_CATCH_UP_MS }).result;
      const [error] = errors.filter((one) => !this.asksForComparison(one) && !this.asksForIdentity(one));
      if (!error || stops === MOST_STOPS || !(await this.declareType(error))) return error;
    }
  }

  /** A worker leaves the full scans of a table without a key to the user, and so a repair that deletes much. */
  private asksForComparison({ message, fix = "" }: StagemergeError): boolean {
    const table = this.workload.tables.find(({ name }) => message.includes(`bronze.${name}`));
    return table !== undefined && table.causesOfDoubt.size > 0 && /stagemerge verify \S+ --repair/.test(fix);
  }

  private asksForIdentity({ message }: StagemergeError): boolean {
    return this.workload.tables.some(
      ({ name, identity }) => identity === "none" && message.includes(`${name} has no replica identity`),
    );
  }

  /** Justified by a value that no Delta type of its kind holds. */
  private async declareType({ message, fix = "" }: StagemergeError): Promise<boolean> {
    const [, name = ""] = /^Declare (\w+) under `types` .*, as .*string/.exec(fix) ?? [];
    const table = this.workload.tables.find((one) => message.includes(one.name));
    const { everyColumn = [] } = (await table?.capture()) ?? {};
    if (!table || !everyColumn.some((column) => column.name === name && column.exceedsDelta)) return false;
    Object.assign(this.types[table.name] as object, { [name]: "string" });
    this.workload.kinds.add("outcome: a type had to be declared");
    return true;
  }

  private async differencesOf(stagemerge: Stagemerge, table: DirectTable, status: TableStatus): Promise<string[]> {
    const { kinds } = this.workload;
    const warnings = [status.doubt?.message, status.hold?.message, status.drift?.message, ...status.risks].join("\n");
    if (table.identity === "none")
      return warnings.includes("no replica identity") ? [] : ["`status` does not say that it has no replica identity"];

    const mayDoubt = table.causesOfDoubt.size > 0;
    let { repairedRows } = status;
    if (status.state !== "merged") {
      if (!mayDoubt || !/untrusted|drifted/.test(status.state)) return [`it is ${status.state}: ${warnings.trim()}`];
      kinds.add(`outcome: a table ${table.keys.length > 0 ? "with" : "without"} a key was left to \`verify --repair\``);
      await stagemerge.verify(status.table, { repair: true, yes: true });
      const after = (await stagemerge.status()).find((one) => one.table === status.table) as TableStatus;
      if (after.state !== "merged") return [`it is ${after.state} after \`verify --repair\``];
      ({ repairedRows } = after);
    }
    // A worker compares and repairs by itself, which must not hide a fault of the stream.
    const repairs = repairedRows - (this.repaired.get(table) ?? 0);
    if (repairs > 0 && !mayDoubt) return [`${repairs} rows had to be repaired`];
    if (repairs > 0) kinds.add("outcome: a table was repaired");
    this.repaired.set(table, repairedRows);
    table.isCounted &&= !mayDoubt;

    const source = { ...(await table.capture()), writes: table.isCounted ? table.writes : undefined };
    const isDeclared = (name: string): boolean => {
      const { formerNames = [] } = source.columns.find((column) => column.name === name) ?? {};
      return [name, ...formerNames].some((one) => this.types[table.name]?.[one]);
    };
    table.settle();
    return compareTable(source, await stagemerge.query(`SELECT * FROM ${status.table}`), (name) => !isDeclared(name));
  }
}
