import { RENAMES_TABLE } from "../../model/ddl/parsed-ddl.js";
import { isGone } from "../../model/lineage.js";
import type { Rank } from "../../model/rank.js";
import type { StagedDdl } from "../../model/staged-change.js";
import type { SourceTable } from "../../model/table-name.js";
import { sameInAnyCase } from "../../settings/map/table-pattern.js";
import { stagedDdl } from "../stage/ddl/judge-ddl.js";
import { finishCopies, stageUnknownRows } from "./copy-table.js";
import type { Giver, Migration } from "./migration.js";
import type { Party } from "./migration-writer.js";
import { STALE, takeName } from "./take-name.js";

/** One rename. `leaves` and `arrives` are the ids of its steps at the old name and the new. */
interface Move {
  from: SourceTable | undefined;
  to: SourceTable | undefined;
  leaves: string;
  arrives: string;
}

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
  const open = moves.filter(
    ({ to, leaves, arrives }) => !migration.isFollowed(migration.partyOf(to) ? arrives : leaves),
  );
  if (await isOfNoTarget(migration, open)) return;
  const marks = await marksOf(migration, open);
  if (marks.length > 0 && !(await migration.open(marks))) return;
  for (const [at, move] of open.entries()) await followMove(migration, move, open.slice(at + 1));
}

/** Whether the map takes all these names, and none has a target. They may be those of views or sequences. */
async function isOfNoTarget(migration: Migration, moves: Move[]): Promise<boolean> {
  for (const name of moves.flatMap(({ from, to }) => [from, to])) {
    const party = migration.partyOf(name);
    if (!party || (await migration.isKnown(party))) return false;
  }
  return true;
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
  const giver: Giver | undefined = own && ranks ? { ...own, until: ranks.rank } : migration.holderOf(from);
  const source = taker && writer.head(taker)?.source;
  if (taker && (giver?.route.target === taker.route.target || (source && sameInAnyCase(source, from))))
    return keepTarget(migration, move, taker, giver);

  if (!giver && !taker) return;
  const leave = (isCopied: boolean): void => {
    if (!giver) return;
    if (ranks) writer.recordStep(giver, move.leaves, ranks, false);
    writer.edit(giver.route.target, (lineage) =>
      Object.assign(lineage, { renamed: { to, at: giver.until, isCopied, isStale: giver.isStale } }),
    );
  };
  const stillToMove = later.map((other) => other.from);
  if (taker) await takeName(migration, { id: move.arrives, from, giver, taker, stillToMove });
  leave(taker !== undefined);
  await writer.commit();
  await finishCopies(writer, [move.arrives]);
}

/** The map sends both names to one target, so only its source's name changes. */
async function keepTarget(
  migration: Migration,
  { arrives }: Move,
  taker: Party,
  giver: Giver | undefined,
): Promise<void> {
  const { writer } = migration;
  const { target } = taker.route;
  const ranks = writer.ranksOfNextStep(taker, migration.ranks.get(target) as Rank);
  if (giver?.isStale) {
    await writer.commit();
    await stageUnknownRows(writer, taker, ranks.prefix, STALE);
  }
  writer.recordStep(taker, arrives, ranks, true);
  const until = writer.statement.position?.order;
  writer.edit(target, (lineage, head) => {
    lineage.formerNames = [...(lineage.formerNames ?? []), { table: head.source, until }];
    head.source = taker.table;
  });
  await writer.commit();
}
