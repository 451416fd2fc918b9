// A table that the source drops or renames keeps its rows, until the source creates a new one of that name.

import type { ParsedDdl } from "../../../model/ddl/parsed-ddl.js";
import type { TableHead } from "../../../model/manifest.js";
import { compareRanks } from "../../../model/rank.js";
import type { DdlSubject } from "./ddl-subjects.js";

/** Works out the head's `dropped` after a DDL, and whether the DDL creates the table again and so empties it. */
export function followDrop(
  head: TableHead | undefined,
  { table, position, time, fate, snapshot }: DdlSubject,
  { creates }: ParsedDdl,
): { dropped: TableHead["dropped"]; empties: boolean } {
  const order = position?.order;
  if (fate === "gone") return { dropped: { name: table.name, order, time }, empties: false };
  // After `stagemerge epoch --source`, the target follows the renamed table.
  const dropped = head?.dropped?.name === table.name ? head.dropped : undefined;
  const side = dropped?.order === undefined || order === undefined ? 1 : compareRanks(order, dropped.order);
  // A lower position is that of an older statement which is delivered again, unless a failover lies between them.
  const isOlder = side < 0 && (time ?? 0) <= (dropped?.time ?? 0);
  if ((!creates && !fate) || isOlder) return { dropped, empties: false };
  const isNew = creates === "replacing" || (creates !== undefined && dropped !== undefined && side !== 0);
  return { dropped: undefined, empties: isNew && !snapshot };
}
