import { isGone } from "../../model/lineage.js";
import type { Rank } from "../../model/rank.js";
import type { SourceTable } from "../../model/table-name.js";
import { keptTable } from "../../settings/map/kept-table.js";
import type { Route } from "../../settings/map/table-map.js";
import { sameInAnyCase } from "../../settings/map/table-pattern.js";
import { type Arrival, beginCopy, finishCopies, startsAfresh } from "./copy-table.js";
import type { Migration } from "./migration.js";
import type { Party } from "./migration-writer.js";
import { TableContents } from "./table-contents.js";

/** A kept table has no log of its own, so any rank above that of an export serves. */
const KEPT_RANKS = { statement: "0.0", rank: "0.0", prefix: "0.0.0.0" };
const KEPT_END = "0.1";

export async function arrivalAt(migration: Migration, party: Party, id: string): Promise<Arrival> {
  const { writer } = migration;
  const ranks = writer.ranksOfNextStep(party, migration.ranks.get(party.route.target) as Rank);
  const { hasRows } = await TableContents.open(writer.context, party.route.target, ranks.rank);
  return { id, party, ranks, hadRows: hasRows };
}

/**
 * Copies the rows that an arrival would destroy to a table of their own, unless another target has them. In the modes
 * that keep deleted rows, that is needed only if their table is among the names that are `stillToMove`.
 */
export async function keepReplaced(
  migration: Migration,
  { id: arrivalId, party, ranks, hadRows }: Arrival,
  stillToMove: (SourceTable | undefined)[] = [],
): Promise<void> {
  const { writer } = migration;
  const { context, statement } = writer;
  const head = writer.head(party);
  const renamed = head && isGone(head) ? head.lineage?.renamed : undefined;
  const isNeeded = stillToMove.some((name) => name && renamed && sameInAnyCase(name, renamed.to));
  if (renamed?.isCopied || !(isNeeded || (hadRows && startsAfresh(writer, party)))) return;

  const id = migration.idOf(`keep ${arrivalId}`);
  const table = keptTable(party.table, statement.time, id);
  const kept = { table, route: context.map.route(table) as Route };
  if (!migration.isFollowed(id)) {
    const contents = await TableContents.open(context, party.route.target, ranks.rank);
    await beginCopy(writer, party, contents, { id, party: kept, ranks: KEPT_RANKS, hadRows: false });
    writer.edit(kept.route.target, (lineage, keptHead) => {
      keptHead.dropped = { name: table.name };
      lineage.renamed = renamed && { ...renamed, at: KEPT_END };
    });
    await writer.commit();
  }
  await finishCopies(writer, [id]);
}
