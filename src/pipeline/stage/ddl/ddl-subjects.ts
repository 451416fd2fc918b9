// A source files a DDL under one table, but the statement may drop, rename or refill others.
import type { Change, Ddl } from "../../../model/change.js";
import { parseDdl } from "../../../model/ddl/parse-ddl.js";
import type { NamedTable } from "../../../model/ddl/parsed-ddl.js";
import { ALL_TABLES, type SourceTable } from "../../../model/table-name.js";
import type { TableMap } from "../../../settings/map/table-map.js";
import { sameInAnyCase } from "../../../settings/map/table-pattern.js";
import type { OpenTables } from "../open-tables.js";

/** A DDL as it concerns one table. */
export type DdlSubject = Change & { ddl: Ddl; fate?: NamedTable["fate"] };

/** Turns a record of DDL into one change for each table that it concerns. `nearby` gives the changes read with it. */
export function ddlSubjects(changes: Change[], map: TableMap, tables: OpenTables, nearby: () => Change[]): Change[] {
  const known = [...tables.heads().values()].map(({ source }) => source);
  const subjects = changes.flatMap((change) => subjectsOf(change as DdlSubject, known, nearby));
  const filed = subjects.filter(({ table }) => changes.some((change) => change.table === table));
  const isFurther = ({ table }: Change): boolean =>
    map.route(table) !== undefined && !filed.some((other) => sameInAnyCase(other.table, table));
  return [...subjects.filter(isFurther), ...filed];
}

function subjectsOf(change: DdlSubject, known: SourceTable[], nearby: () => Change[]): DdlSubject[] {
  if (change.snapshot || describesSnapshot(change, nearby)) return [{ ...change, snapshot: true }];
  const { table, ddl } = change;
  const other = (named: SourceTable, fate?: DdlSubject["fate"]): DdlSubject => {
    const { statement, dialect, fromDebezium } = ddl;
    return { ...change, table: named, shape: undefined, ddl: { statement, dialect, fromDebezium }, fate };
  };
  if (table.name === ALL_TABLES)
    return known.filter((one) => sameInAnyCase({ ...one, name: ALL_TABLES }, table)).map((one) => other(one, "gone"));

  const { tables } = parseDdl(ddl.statement, ddl.dialect);
  const resolved = ({ schema = table.schema, name }: NamedTable): SourceTable => ({ ...table, schema, name });
  const own = tables.findLast((named) => sameInAnyCase(resolved(named), table));
  const others = tables.flatMap((named) => {
    if (named === own) return [];
    // As in RENAME TABLE item TO archive.item, where the session's schema is not the one that the record names.
    const isElsewhere = named.schema === undefined && own?.schema !== undefined && ddl.dialect === "mysql";
    const namesakes = known.filter(({ name }) => name === named.name).filter((one) => !sameInAnyCase(one, table));
    if (isElsewhere && namesakes.length > 0)
      return namesakes.map((one) => other(one, namesakes.length === 1 ? named.fate : undefined));
    const spelled = known.find((one) => sameInAnyCase(one, resolved(named))) ?? resolved(named);
    return sameInAnyCase(spelled, table) ? [] : [other(spelled, named.fate)];
  });
  return [...others, { ...change, fate: own?.fate }];
}

/**
 * A blocking snapshot of MySQL describes each table by a DROP and a CREATE that are not marked as a snapshot's.
 * Unlike statements that ran, the two have one position.
 */
function describesSnapshot({ table, position, ddl }: DdlSubject, nearby: () => Change[]): boolean {
  const pair = [`DROP TABLE IF EXISTS \`${table.schema}\`.\`${table.name}\``, `CREATE TABLE \`${table.name}\` (`];
  const isBeside = (other: Change): boolean =>
    position !== undefined && other.position?.text === position.text && sameInAnyCase(other.table, table);
  return (
    pair.some((start) => ddl.statement.startsWith(start)) &&
    pair.every((start) => nearby().some((other) => other.ddl?.statement.startsWith(start) && isBeside(other)))
  );
}
