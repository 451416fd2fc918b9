import type { NamedTable } from "../../model/ddl/parsed-ddl.js";
import { HIGHEST_PART } from "../../model/rank.js";
import type { StagedDdl } from "../../model/staged-change.js";
import { creating, definitionAfter, NO_DEFINITION } from "../schema/definition.js";
import { columnsBetween, translatedDdl } from "./copied-change.js";
import { stageBeginning, stageUnknownRows } from "./copy-table.js";
import { arrivalAt, keepReplaced } from "./keep-replaced.js";
import type { Migration } from "./migration.js";
import type { Party } from "./migration-writer.js";
import { TableContents } from "./table-contents.js";

/** Gives a CREATE TABLE … LIKE its columns, and lets a table that is created again begin afresh. */
export async function followCreate(migration: Migration): Promise<void> {
  const { writer, parsed } = migration;
  const party = migration.partyOf(writer.statement.table);
  const verdict = party && migration.judgedFor(party.table)?.verdict;
  const create = verdict?.changes.find(({ ddl }) => ddl);
  if (!party || !verdict || !create?.ddl) return;
  if (parsed.creates === "if-missing" && !verdict.applies?.recreates && (await migration.isKnown(party))) return;
  const own = { shape: create.shape, ddl: { ...create.ddl, unsupported: undefined, recreates: false } };
  const model = parsed.like && (await ddlOfModel(migration, parsed.like, party, own.ddl));
  const start = (model && definitionAfter(NO_DEFINITION, { shape: undefined, ddl: model })) ?? NO_DEFINITION;
  const definition = definitionAfter(start, own) ?? start;
  if (!verdict.applies?.recreates) {
    if (model) create.ddl = { ...create.ddl, ...creating(definition) };
    return;
  }

  verdict.changes = [];
  const id = migration.idOf("create", party.table);
  if (migration.isFollowed(id)) return;
  if (!(await migration.open([[party, writer.bareDdl(id, "create")]]))) {
    writer.edit(party.route.target, (_, head) => Object.assign(head, { dropped: undefined }));
    return;
  }
  const arrival = await arrivalAt(migration, party, id, definition);
  await keepReplaced(migration, arrival);
  await stageBeginning(writer, arrival, definition);
  const { described } = create.headUpdate ?? {};
  writer.edit(party.route.target, (_, head) => Object.assign(head, { described }));
  if (parsed.unsupported) {
    await writer.commit();
    await stageUnknownRows(writer, party, arrival.ranks.prefix, parsed.unsupported);
  }
  await writer.commit();
}

/** A CREATE of the table that `like` names, as it is now, in the terms of the new table's target. */
async function ddlOfModel(
  migration: Migration,
  like: NamedTable,
  { route }: Party,
  create: StagedDdl,
): Promise<StagedDdl | undefined> {
  const { writer } = migration;
  const name = migration.resolve(like);
  const model = name && (migration.partyOf(name) ?? migration.holderOf(name));
  if (!model || !writer.head(model)) return undefined;
  await writer.commit();
  const contents = await TableContents.open(writer.context, model.route.target, HIGHEST_PART);
  const ddl = { ...create, ...creating(await contents.lastDefinition()) };
  return translatedDdl(ddl, columnsBetween(model.route, route));
}
