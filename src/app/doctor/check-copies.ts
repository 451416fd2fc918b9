import pLimit from "p-limit";
import type { CopyTarget } from "../../model/copy.js";
import { StagemergeError } from "../../model/errors.js";
import type { Finding } from "../../model/finding.js";
import { TABLES_AT_ONCE } from "../../model/store.js";
import { TableLog } from "../../pipeline/commit/table-log.js";
import type { CopiedTable } from "../../settings/copies/copied-tables.js";
import { type CopySettings, copyLabel } from "../../settings/copies/copy-settings.js";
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
          // Cassandra refuses a keyspace that is missing, and always has `system`.
          const [schema = ""] = entry.target.split(".");
          await target.inspect({ schema: schema.includes("*") ? "system" : schema, table: "stagemerge_doctor" });
          return hasStage ? checkTables(await openStage(settings), entry, target) : `${copyLabel(entry)} answers`;
        }),
      );
  });
}

async function checkTables(context: StageContext, entry: CopySettings, target: CopyTarget): Promise<Outcome> {
  const answers = `${copyLabel(entry)} answers`;
  const copies = (await copiesIn(context)).filter(({ settings }) => settings === entry);
  if (copies.length === 0) {
    if (Object.keys(context.stage.known.heads).length === 0) return `${answers}. No table is staged yet`;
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
