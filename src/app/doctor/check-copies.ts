import pLimit from "p-limit";
import type { CopyTable, CopyTarget } from "../../model/copy.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import type { Finding } from "../../model/finding.js";
import { TABLES_AT_ONCE } from "../../model/store.js";
import { TableLog } from "../../pipeline/commit/table-log.js";
import type { CopiedTable } from "../../settings/copies/copied-tables.js";
import { type CopySettings, copyLabel, kindOfCopy } from "../../settings/copies/copy-settings.js";
import type { Settings } from "../../settings/settings.js";
import { withCopyDatabases } from "../copies/databases.js";
import { copyTableOf } from "../copies/layout.js";
import { ownPosition, positionAt } from "../copies/position.js";
import { readProgress } from "../copies/progress.js";
import { checkFirstFill } from "../copies/refusals.js";
import { copyError } from "../copies/table-copy.js";
import { copiesIn } from "../copies/update-copies.js";
import { openStage, type StageContext } from "../open-stage.js";
import type { CheckRunner, Outcome } from "./check-runner.js";

/** Reaches each copy's database, and asks whether it would take the tables that are merged so far. It writes nothing. */
export async function checkCopies(runner: CheckRunner, settings: Settings, hasStage: boolean): Promise<void> {
  await withCopyDatabases(settings, undefined, async (databases) => {
    for (const entry of settings.copies)
      await runner.check("copy", `Check the entry of \`copies\` for ${copyLabel(entry)}, and the network.`, () =>
        databases.use(entry, async (target) => {
          const context = hasStage ? await openStage(settings) : undefined;
          const isStaged = context && Object.keys((await context.stage.newest()).heads).length > 0;
          await checkSchemas(entry, target, !isStaged);
          runner.report.addVersion(`copy ${kindOfCopy(entry.url)}`, await target.version?.().catch(() => undefined));
          return isStaged ? checkTables(context, entry, target) : checkNewSchema(entry, target);
        }),
      );
  });
}

/** Cassandra refuses a keyspace that is missing, and always has this one. PostgreSQL would have to create it. */
const ANY_SCHEMA = "system";

/** The schemas that the entry writes to. One that has a wildcard depends on the tables that come. */
function schemasOf({ target, tables }: CopySettings): string[] {
  const [schema = ""] = target.split(".");
  return [...new Set(tables.map((pattern) => schema.replaceAll("*", pattern.split(".").at(-2) ?? "*")))];
}

function hasWildcard(schema: string): boolean {
  return /[*?]/.test(schema);
}

function probeIn(schema: string): CopyTable {
  const columns = [{ name: "id", type: "int", isOwn: false } as const];
  return { name: { schema, table: "stagemerge_doctor" }, mode: "mirror", columns, keys: ["id"] };
}

/** With `mustCreate`, a made-up table stands in for those that are yet to be staged. */
async function checkSchemas(entry: CopySettings, target: CopyTarget, mustCreate: boolean): Promise<void> {
  try {
    for (const schema of schemasOf(entry)) {
      const probe = probeIn(hasWildcard(schema) ? ANY_SCHEMA : schema);
      await target.inspect(probe.name, mustCreate && !hasWildcard(schema) ? probe : undefined);
    }
  } catch (error) {
    if (!(error instanceof StagemergeError)) throw error;
    throw new StagemergeError(error.kind, `${copyLabel(entry)}: ${error.message}`, error);
  }
}

/** A refusal is only a warning here, since the schemas that the tables turn out to need may exist. */
async function checkNewSchema(entry: CopySettings, target: CopyTarget): Promise<Outcome> {
  const probe = probeIn(ANY_SCHEMA);
  try {
    if (schemasOf(entry).some(hasWildcard)) await target.inspect(probe.name, probe);
    return `${copyLabel(entry)} answers. No table is staged yet`;
  } catch (error) {
    if (!isKind(error, "engine")) throw error;
    return { status: "warning", message: `${copyLabel(entry)} answers, but ${error.message}`, fix: error.fix };
  }
}

async function checkTables(context: StageContext, entry: CopySettings, target: CopyTarget): Promise<Outcome> {
  const answers = `${copyLabel(entry)} answers`;
  const copies = (await copiesIn(context)).filter(({ settings }) => settings === entry);
  if (copies.length === 0) {
    const fix = "`tables` names Delta tables, as `stagemerge status` lists them.";
    return { status: "warning", message: `${answers}, but no table is copied to it`, fix };
  }
  const findings = await pLimit(TABLES_AT_ONCE).map(copies, (copy) =>
    checkTable(context, copy, target).catch((error: unknown): Finding[] => {
      if (!(error instanceof StagemergeError)) throw error;
      const { message, fix } = copyError(copy, error);
      return [{ check: "copy", status: "failed", message, fix }];
    }),
  );
  return findings.flat().length > 0 ? findings.flat() : `${answers}. Tables that it takes: ${copies.length}`;
}

async function checkTable(context: StageContext, copy: CopiedTable, target: CopyTarget): Promise<Finding[]> {
  const done = await new TableLog(context.stage.store, copy.table).done.newest();
  if (done?.state.schema.landing) {
    const message = `${copy.table} is a landing table, and is not copied`;
    return [
      { check: "copy", status: "warning", message, fix: "Only Delta tables have copies. Leave it out of `tables`." },
    ];
  }
  const wanted = done?.table && copyTableOf(copy.name, done.state.schema);
  const state = await target.inspect(copy.name, wanted?.keys.length ? wanted : undefined);
  const isOwn = done && ownPosition(state.mark, positionAt(copy.table, await context.binding.stageId(), done));
  if (!isOwn) await checkFirstFill(context, copy, state);
  const { problem } = await readProgress(context.stage.store, copy);
  if (!problem || problem.isOutage) return [];
  const { message, fix } = problem;
  return [{ check: "copy", status: "warning", message: `At the last try: ${message}`, fix }];
}
