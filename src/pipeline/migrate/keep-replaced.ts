import { isGone } from "../../model/lineage.js";
import { MODES } from "../../model/modes.js";
import { findByName } from "../../model/names.js";
import type { Rank } from "../../model/rank.js";
import type { SourceTable } from "../../model/table-name.js";
import { keptTable } from "../../settings/map/kept-table.js";
import type { Route } from "../../settings/map/table-map.js";
import type { Definition } from "../schema/definition.js";
import { isSameKind } from "../schema/source-types.js";
import { holdsRowsOf } from "../stage/holder-watch.js";
import { type Arrival, beginCopy, finishCopies } from "./copy-table.js";
import type { Migration } from "./migration.js";
import type { Party } from "./migration-writer.js";
import { TableContents } from "./table-contents.js";

/** A kept table has no log of its own, so any rank above that of an export serves. */
const KEPT_RANKS = { statement: "0.0", rank: "0.0", prefix: "0.0.0.0" };
const KEPT_END = "0.1";

/** `next` is the table that arrives, if it is known: the definition of a new one, or the contents of a renamed one. */
export async function arrivalAt(
  migration: Migration,
  party: Party,
  id: string,
  next?: Definition | TableContents,
): Promise<Arrival> {
  const { writer } = migration;
  const { target, rule } = party.route;
  const ranks = writer.ranksOfNextStep(party, migration.ranks.get(target) as Rank);
  const contents = await TableContents.open(writer.context, target, ranks.rank);
  const { keyed, removesDeleted } = MODES[rule.mode];
  const startsAfresh =
    removesDeleted || (keyed && next !== undefined && !(await canShareTable(contents, next, rule.keys)));
  return { id, party, ranks, hadRows: contents.hasRows, startsAfresh };
}

/**
 * Deleted rows and old versions cannot stay beside rows that have another key, or another kind of value in a column.
 * Nor can they stay while the ALTERs of another table are repeated, which would change them too.
 */
async function canShareTable(
  contents: TableContents,
  arriving: Definition | TableContents,
  declaredKeys: string[] | undefined,
): Promise<boolean> {
  if (arriving instanceof TableContents && (await arriving.wasAlteredWithRows())) return false;
  const old = await contents.lastDefinition();
  const next = arriving instanceof TableContents ? await arriving.lastDefinition() : arriving;
  const [before, after] = [old, next].map(({ keys }) =>
    keys
      ?.map((name) => name.toLowerCase())
      .sort()
      .join(),
  );
  if (!declaredKeys && before && after && before !== after) return false;
  return next.columns.every(({ name, declaredAs }) => {
    const earlier = findByName(old.columns, name, (column) => column.name)?.declaredAs;
    return !earlier || isSameKind(earlier, declaredAs);
  });
}

/**
 * Copies the rows that an arrival would destroy to a table of their own, unless another target has them. In the modes
 * that keep deleted rows, that is needed only if their table is among the names that are `stillToMove`.
 */
export async function keepReplaced(
  migration: Migration,
  { id: arrivalId, party, ranks, hadRows, startsAfresh }: Arrival,
  stillToMove: (SourceTable | undefined)[] = [],
): Promise<void> {
  const { writer } = migration;
  const { context, statement } = writer;
  const head = writer.head(party);
  const renamed = head && isGone(head) ? head.lineage?.renamed : undefined;
  const isNeeded = stillToMove.some((name) => name && head && holdsRowsOf(head, name));
  if (renamed?.isCopied || !(isNeeded || (hadRows && startsAfresh))) return;

  const id = migration.idOf(`keep ${arrivalId}`);
  const table = keptTable(party.table, statement.time, id);
  const kept = { table, route: context.map.route(table) as Route };
  if (!migration.isFollowed(id)) {
    const contents = await TableContents.open(context, party.route.target, ranks.rank);
    await beginCopy(writer, party, contents, {
      id,
      party: kept,
      ranks: KEPT_RANKS,
      hadRows: false,
      startsAfresh: false,
    });
    writer.edit(kept.route.target, (lineage, keptHead) => {
      keptHead.dropped = { name: table.name };
      lineage.renamed = renamed && { ...renamed, at: KEPT_END };
    });
    await writer.commit();
  }
  await finishCopies(writer, [id]);
}
