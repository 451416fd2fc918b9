import { MODES } from "../../model/modes.js";
import { formatSourceTable, type SourceTable } from "../../model/table-name.js";
import { isNewCopyOf } from "../../settings/map/shadow-table.js";
import { statedFor } from "../stage/ddl/judge-ddl.js";
import { type Arrival, beginCopy, stageUnknownRows } from "./copy-table.js";
import { arrivalAt, keepReplaced } from "./keep-replaced.js";
import { refuseLostExclusion } from "./lost-exclusion.js";
import type { Giver, Migration } from "./migration.js";
import type { MigrationWriter, Party } from "./migration-writer.js";
import { alterInPlace, shadowStatements } from "./shadow-statements.js";
import { TableContents } from "./table-contents.js";

export const STALE = "the table has changed while it had a name that `map` leaves out";

/** The table `from` takes the taker's name. Its rows are the giver's, if any target has them. */
interface Taking {
  id: string;
  from: SourceTable;
  giver: Giver | undefined;
  taker: Party;
  /** The tables that the same statement renames afterwards. */
  stillToMove: (SourceTable | undefined)[];
}

/** Stages how a table takes a name. What it stages last is still to be committed, together with the step at the old name. */
export async function takeName(migration: Migration, { id, from, giver, taker, stillToMove }: Taking): Promise<void> {
  const { writer } = migration;
  const contents = giver && (await TableContents.open(writer.context, giver.route.target, giver.until));
  const arrival = await arrivalAt(migration, taker, id, contents);
  const statements = shadowStatements(writer, from, taker);
  // The rows of a tool's copy are no changes, so an append table does not get them.
  const isAppendedCopy = isNewCopyOf(from, taker.table) && !MODES[taker.route.rule.mode].keyed;
  if (isAppendedCopy || (statements.length > 0 && !contents?.hasRows)) {
    await alterInPlace(writer, arrival, statements);
    return writer.recordStep(taker, id, arrival.ranks, true);
  }

  if (giver) refuseLostExclusion(writer, giver.table, taker.table);
  await keepReplaced(migration, arrival, stillToMove);
  if (giver && contents) return copyRows(writer, from, giver, contents, arrival);
  // A mapped table that has sent nothing is as little loaded under its new name as under the old.
  if (arrival.hadRows || !migration.partyOf(from)) {
    const { ddl, shape } = migration.judgedFor(taker.table)?.subject ?? {};
    const stated = ddl?.columns && statedFor(migration.parsed, taker.route);
    const reason = `it puts ${formatSourceTable(from)} in its place, whose rows were not staged`;
    await stageUnknownRows(writer, taker, arrival.ranks.prefix, reason, { stated, shape });
  }
  writer.recordStep(taker, id, arrival.ranks, true);
}

/** Begins the copy. Rows that it surely lacks leave a gap, and rows that it may lack a risk. */
async function copyRows(
  writer: MigrationWriter,
  from: SourceTable,
  giver: Giver,
  contents: TableContents,
  arrival: Arrival,
): Promise<void> {
  const { table, route } = arrival.party;
  const name = formatSourceTable(from);
  const isWhole = await contents.isWhole();
  const lateStart =
    !isWhole && isNewCopyOf(from, table) ? `the stream began while ${name} was being filled` : undefined;
  await beginCopy(writer, giver, contents, { ...arrival, gap: giver.isStale ? STALE : lateStart });
  if (!arrival.hadRows || (contents.hasRows && isWhole)) return;
  const sign = contents.hasRows
    ? "which may have had rows before the stream began. If it had"
    : "of which no row had come. If that table had rows, the connector does not capture it";
  const swap = `it was replaced by ${name}, ${sign}: run \`stagemerge verify ${route.target} --repair\`, or load the table again`;
  writer.edit(route.target, (_, head) => Object.assign(head, { risks: { ...head.risks, swap } }));
}
