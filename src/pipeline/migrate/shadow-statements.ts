// gh-ost and pt-online-schema-change alter an empty copy of a table, fill it, and swap it in. Where the copy's rows are
// not captured, the result is still known: it is the original after the same ALTERs.

import { isDeepStrictEqual } from "node:util";
import type { Ddl } from "../../model/change.js";
import { withoutDefaults } from "../../model/ddl/hide-defaults.js";
import { type ReadDdl, readDdl } from "../../model/ddl/read-ddl.js";
import { is, tokenize } from "../../model/ddl/tokens.js";
import { StagemergeError } from "../../model/errors.js";
import { formatSourceTable, type SourceTable } from "../../model/table-name.js";
import { decideDdl } from "../../settings/ddl-policy.js";
import { isNewCopyOf, originalsOf } from "../../settings/map/shadow-table.js";
import { hiddenNames } from "../../settings/map/shaping.js";
import { isSkipped } from "../stage/ddl/ddl-reports.js";
import { stagedDdl } from "../stage/ddl/judge-ddl.js";
import type { Arrival } from "./copy-table.js";
import type { MigrationWriter, Party } from "./migration-writer.js";

/** Keeps a shadow copy's ALTERs in the head of its original, from the copy's CREATE to its DROP. */
export function recordShadowStatement(writer: MigrationWriter, { operation, objectType, moves, like }: ReadDdl): void {
  const { table, ddl } = writer.statement;
  if (objectType !== "table" || moves.length > 0) return;
  // Only gh-ost makes its copy with LIKE. Any other is somebody's own table, which may get other rows.
  const isOfTool = !like || /_gho$/i.test(table.name);
  for (const original of originalsOf(table).filter((other) => isNewCopyOf(table, other))) {
    const route = writer.context.map.route(original);
    if (!route) continue;
    const stored: Ddl = JSON.parse(JSON.stringify(withoutDefaults(ddl, hiddenNames(route.rule))));
    writer.edit(route.target, (lineage) => {
      const { [table.name]: known, ...others } = lineage.shadows ?? {};
      const isNew = operation === "alter" && !known?.some((other) => isDeepStrictEqual(other, stored));
      const statements = operation === "create" ? [] : known && isNew ? [...known, stored] : known;
      lineage.shadows =
        statements && isOfTool && operation !== "drop" ? { ...others, [table.name]: statements } : others;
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
    const id = writer.report(party, ddl.statement);
    await writer.commit();
    await refuseByPolicy(writer, party, read, id);
    const staged = stagedDdl(id, ddl, { ...read, unsupported }, party.route);
    await writer.addAt(party, `${ranks.prefix}.${at}`, { operation: "ddl" }, staged);
  }
}

/** The merge leaves out what the policy only reports. What is to end the run must do so here. */
async function refuseByPolicy(
  { context }: MigrationWriter,
  { table, route }: Party,
  read: ReadDdl,
  id: string,
): Promise<void> {
  const { action, rule } = decideDdl(context.settings.ddl, { table, target: route.target, ...read });
  if ((action !== "abort" && action !== "stop") || (await isSkipped(context.stage.store, id))) return;
  throw new StagemergeError(
    "input",
    `a swap alters ${formatSourceTable(table)}: ${action}, by ${rule}\n  ${read.text}`,
    {
      fix: `Change the \`ddl\` policy, or skip this statement with \`stagemerge ddl skip ${id}\`. Then run again.`,
    },
  );
}

function addsUniqueKey({ statement, dialect }: Ddl): boolean {
  return [...tokenize(statement, dialect)].some((token) => is(token, "UNIQUE"));
}
