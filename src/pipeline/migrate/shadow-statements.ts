// gh-ost and pt-online-schema-change alter an empty copy of a table, fill it, and swap it in. Where the copy's rows are
// not captured, the result is still known: it is the original after the same ALTERs.

import { isDeepStrictEqual } from "node:util";
import type { Ddl } from "../../model/change.js";
import { type ReadDdl, readDdl } from "../../model/ddl/read-ddl.js";
import { is, tokenize } from "../../model/ddl/tokens.js";
import type { SourceTable } from "../../model/table-name.js";
import { isNewCopyOf, originalsOf } from "../../settings/map/shadow-table.js";
import { stagedDdl } from "../stage/ddl/judge-ddl.js";
import type { Arrival } from "./copy-table.js";
import type { MigrationWriter, Party } from "./migration-writer.js";

/** Keeps a shadow copy's ALTERs in the head of its original, from the copy's CREATE to its DROP. */
export function recordShadowStatement(writer: MigrationWriter, { operation, objectType, moves }: ReadDdl): void {
  const { table, ddl } = writer.statement;
  if (objectType !== "table" || moves.length > 0) return;
  for (const original of originalsOf(table).filter((other) => isNewCopyOf(table, other))) {
    const target = writer.context.map.route(original)?.target;
    if (!target) continue;
    const stored: Ddl = JSON.parse(JSON.stringify(ddl));
    writer.edit(target, (lineage) => {
      const { [table.name]: known, ...others } = lineage.shadows ?? {};
      const isNew = operation === "alter" && !known?.some((other) => isDeepStrictEqual(other, stored));
      const statements = operation === "create" ? [] : known && isNew ? [...known, stored] : known;
      lineage.shadows = statements && operation !== "drop" ? { ...others, [table.name]: statements } : others;
    });
  }
}

export function shadowStatements(writer: MigrationWriter, shadow: SourceTable, original: Party): Ddl[] {
  return (isNewCopyOf(shadow, original.table) && writer.head(original)?.lineage?.shadows?.[shadow.name]) || [];
}

/** Applies a shadow copy's ALTERs to the original's target, which keeps its rows. */
export async function alterInPlace(
  writer: MigrationWriter,
  { party, ranks }: Arrival,
  statements: Ddl[],
): Promise<void> {
  for (const [at, ddl] of statements.entries()) {
    const read = readDdl(ddl);
    const unsupported = addsUniqueKey(ddl)
      ? "the tool leaves out the rows that break a new unique key"
      : read.unsupported;
    await writer.commit();
    const staged = stagedDdl(writer.report(party, ddl.statement), ddl, { ...read, unsupported }, party.route);
    await writer.addAt(party, `${ranks.prefix}.${at}`, { operation: "ddl" }, staged);
  }
}

function addsUniqueKey({ statement, dialect }: Ddl): boolean {
  return [...tokenize(statement, dialect)].some((token) => is(token, "UNIQUE"));
}
