import { RENAMES_TABLE } from "../../model/ddl/parsed-ddl.js";
import { StagemergeError } from "../../model/errors.js";
import { isGone } from "../../model/lineage.js";
import { MODES } from "../../model/modes.js";
import type { Rank } from "../../model/rank.js";
import type { StagedDdl } from "../../model/staged-change.js";
import { formatSourceTable, type SourceTable } from "../../model/table-name.js";
import { isNewCopyOf } from "../../settings/map/shadow-table.js";
import { excludedAmong } from "../../settings/map/source-columns.js";
import { sameInAnyCase } from "../../settings/map/table-pattern.js";
import { stagedDdl, statedFor } from "../stage/ddl/judge-ddl.js";
import { type Arrival, beginCopy, finishCopies, stageUnknownRows } from "./copy-table.js";
import { arrivalAt, keepReplaced } from "./keep-replaced.js";
import type { Migration } from "./migration.js";
import type { Party } from "./migration-writer.js";
import { alterInPlace, shadowStatements } from "./shadow-statements.js";
import { TableContents } from "./table-contents.js";

/** One rename. `leaves` and `arrives` are the ids of its steps at the old name and the new. */
interface Move {
  from: SourceTable | undefined;
  to: SourceTable | undefined;
  leaves: string;
  arrives: string;
}

/** The target that has a table's rows, which end at `until`. */
type Giver = Party & { until: Rank };

/** Follows the renames of one statement, one after the other, as the source has made them. */
export async function followRenames(migration: Migration): Promise<void> {
  const moves = migration.parsed.moves.map((move): Move => {
    const [from, to] = [migration.resolve(move.from), migration.resolve(move.to)];
    return { from, to, leaves: migration.idOf("leaves", from, to), arrives: migration.idOf("arrives", from, to) };
  });
  // A name that may mean several tables holds them all.
  if (moves.some(({ from, to }) => !from || !to)) return;
  for (const { subject, verdict } of migration.judged) if (migration.partyOf(subject.table)) verdict.changes = [];
  await finishCopies(
    migration.writer,
    moves.map(({ arrives }) => arrives),
  );
  const isOpen = ({ to, leaves, arrives }: Move): boolean =>
    !migration.isFollowed(migration.partyOf(to) ? arrives : leaves);
  const open = moves.filter(isOpen);
  const marks = await marksOf(migration, open);
  if (marks.length > 0 && !(await migration.open(marks))) return;
  for (const [at, move] of open.entries()) await followMove(migration, move, open.slice(at + 1));
}

/** The statement as each target gets it. At the old name it carries the other clauses of an ALTER TABLE. */
async function marksOf(migration: Migration, moves: Move[]): Promise<[Party, StagedDdl][]> {
  const { writer, parsed } = migration;
  const marks = new Map<string, [Party, StagedDdl]>();
  for (const { from, to, leaves, arrives } of moves) {
    const [giver, taker] = [migration.partyOf(from), migration.partyOf(to)];
    if (giver && (await migration.isKnown(giver))) {
      const hasClauses = parsed.effects.length > 0 || parsed.unsupported !== undefined;
      // With no target for the new name, the table is missed as if it had been dropped.
      const ddl = !taker
        ? { ...writer.bareDdl(writer.report(giver), "rename"), unsupported: RENAMES_TABLE, endsTable: true }
        : hasClauses
          ? stagedDdl(writer.report(giver), writer.statement.ddl, parsed, giver.route)
          : writer.bareDdl(leaves, "rename");
      marks.set(giver.route.target, [giver, ddl]);
    }
    if (!taker || marks.has(taker.route.target)) continue;
    // A target that goes on under the new name still has the old one as its source.
    const source = writer.head(taker)?.source;
    const table = source && from && sameInAnyCase(source, from) ? source : taker.table;
    marks.set(taker.route.target, [{ ...taker, table }, writer.bareDdl(arrives, "rename")]);
  }
  return [...marks.values()];
}

async function followMove(migration: Migration, move: Move, later: Move[]): Promise<void> {
  const { writer } = migration;
  const [from, to] = [move.from as SourceTable, move.to as SourceTable];
  const taker = migration.partyOf(to);
  const own = migration.partyOf(from);
  const statement = own && migration.ranks.get(own.route.target);
  const head = own && writer.head(own);
  const ranks = own && statement && head && !isGone(head) ? writer.ranksOfNextStep(own, statement) : undefined;
  const giver = own && ranks ? { ...own, until: ranks.rank } : migration.holderOf(from);
  const source = taker && writer.head(taker)?.source;
  if (taker && (giver?.route.target === taker.route.target || (source && sameInAnyCase(source, from))))
    return keepTarget(migration, move, taker);

  if (!giver && !taker) return;
  const leave = (isCopied: boolean): void => {
    if (!giver) return;
    if (ranks) writer.recordStep(giver, move.leaves, ranks, false);
    writer.edit(giver.route.target, (lineage) =>
      Object.assign(lineage, { renamed: { to, at: giver.until, isCopied } }),
    );
  };
  if (taker) await arrive(migration, await arrivalAt(migration, taker, move.arrives), giver, from, later);
  leave(taker !== undefined);
  await writer.commit();
  await finishCopies(writer, [move.arrives]);
}

/** Stages how a table takes a name. What it stages last is still to be committed, together with the step at the old name. */
async function arrive(
  migration: Migration,
  arrival: Arrival,
  giver: Giver | undefined,
  from: SourceTable,
  later: Move[],
): Promise<void> {
  const { writer, parsed } = migration;
  const { id, party, ranks, hadRows } = arrival;
  const contents = giver && (await TableContents.open(writer.context, giver.route.target, giver.until));
  const statements = shadowStatements(writer, from, party);
  // The rows of a tool's copy are no changes, so an append table does not get them.
  const isAppendedCopy = isNewCopyOf(from, party.table) && !MODES[party.route.rule.mode].keyed;
  if (isAppendedCopy || (statements.length > 0 && !contents?.hasRows)) {
    await alterInPlace(writer, arrival, statements);
    return writer.recordStep(party, id, ranks, true);
  }

  if (giver) refuseLostExclusion(migration, giver, party);
  const stillToMove = later.map((move) => move.from);
  await keepReplaced(migration, arrival, stillToMove);
  const name = formatSourceTable(from);
  if (!giver || !contents) {
    const stated = migration.judgedFor(party.table)?.subject.ddl.columns && statedFor(parsed, party.route);
    await stageUnknownRows(
      writer,
      party,
      ranks.prefix,
      `it puts ${name} in its place, whose rows were not staged`,
      stated,
    );
    return writer.recordStep(party, id, ranks, true);
  }
  await beginCopy(writer, giver, contents, arrival);
  if (contents.hasRows || !hadRows) return;
  const risk =
    `it was replaced by ${name}, of which no row had come. If that table had rows, the connector does not capture it: ` +
    `run \`stagemerge verify ${party.route.target} --repair\`, or load the table again`;
  writer.edit(party.route.target, (_, head) => Object.assign(head, { risks: { ...head.risks, swap: risk } }));
}

/** The map sends both names to one target, so only its source's name changes. */
async function keepTarget(migration: Migration, { arrives }: Move, taker: Party): Promise<void> {
  const { writer } = migration;
  const { target } = taker.route;
  writer.recordStep(taker, arrives, writer.ranksOfNextStep(taker, migration.ranks.get(target) as Rank), true);
  const until = writer.statement.position?.order;
  writer.edit(target, (lineage, head) => {
    lineage.formerNames = [...(lineage.formerNames ?? []), { table: head.source, until }];
    head.source = taker.table;
  });
  await writer.commit();
}

/** Under its new name, the table's next rows would bring the columns that are excluded under the old one. */
function refuseLostExclusion({ writer }: Migration, giver: Party, taker: Party): void {
  const excluded = excludedAmong(giver.route, writer.head(giver)?.sourceColumns?.present);
  const revealed = excluded.filter((name) => taker.route.columns.nameOf(name) !== undefined).join(", ");
  if (!revealed) return;
  const [from, to] = [giver, taker].map(({ table }) => formatSourceTable(table));
  throw new StagemergeError("config", `${from} is renamed to ${to}, for which ${revealed} is not excluded`, {
    fix: `Give ${to} a \`map\` entry with \`excludeColumns: [${revealed}]\`, or with \`skip: true\`. Then run again.`,
  });
}
