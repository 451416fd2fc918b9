import type { Cursor } from "./cursor.js";
import type { NamedTable, ParsedDdl, TableMove } from "./parsed-ddl.js";

type Names = Partial<Pick<ParsedDdl, "tables" | "moves" | "like">>;

/** The other tables that a statement names. The cursor is after the word TABLE. */
export function findNamedTables(verb: string | undefined, cursor: Cursor): Names {
  cursor.take("IF EXISTS", "IF NOT EXISTS");
  if (verb === "DROP") return { tables: cursor.items().map((item) => ({ ...tableName(item), fate: "gone" })) };
  if (verb === "RENAME") return withFates(cursor.items().map(renamePair));
  if (verb === "ALTER") return inAlter(cursor);
  if (verb !== "CREATE") return {};
  tableName(cursor);
  return cursor.take("LIKE", "( LIKE") ? { like: tableName(cursor) } : {};
}

/** Reads a call of DBMS_REDEFINITION.FINISH_REDEF_TABLE, which swaps a table for its interim table. */
export function findRedefinition(cursor: Cursor): Names | undefined {
  if (!cursor.skipPast("DBMS_REDEFINITION . FINISH_REDEF_TABLE (")) return undefined;
  const [call = cursor] = cursor.splitBefore(")");
  const values = new Map<string | undefined, string | undefined>();
  const parameters = ["UNAME", "ORIG_TABLE", "INT_TABLE", "PART_NAME"];
  for (const [at, item] of call.items().entries()) {
    const parameter = item.seesName() && !item.sees("USER") ? item.name() : parameters[at];
    while (!item.done && item.peek()?.kind !== "string") item.next();
    const text = item.string();
    values.set(parameter, text?.startsWith('"') ? text.slice(1, -1) : text?.toUpperCase());
  }
  const [schema, original, interim, partition] = parameters.map((parameter) => values.get(parameter));
  if (!original || !interim || partition) return undefined;
  // Oracle swaps the two names at once, which the spare name puts in turn.
  const steps = [
    [original, SPARE_NAME],
    [interim, original],
    [SPARE_NAME, interim],
  ] as const;
  return withFates(steps.map(([from, to]) => ({ from: { schema, name: from }, to: { schema, name: to } })));
}

/** No table has this name. */
export const SPARE_NAME = "";

/** Consumes the start of a clause of ALTER TABLE that renames the table. */
export function takeTableRename(clause: Cursor): boolean {
  if (clause.take("RENAME TO", "RENAME AS")) return true;
  return !clause.has("TO") && !clause.sees("RENAME COLUMN") && clause.take("RENAME") !== undefined;
}

function tableName(cursor: Cursor): NamedTable {
  const parts = cursor.qualifiedName();
  return { schema: parts.at(-2), name: parts.at(-1) as string };
}

function renamePair(item: Cursor): TableMove {
  const from = tableName(item);
  if (!item.skipPast("TO")) throw item.notUnderstood();
  return { from, to: tableName(item) };
}

/** Gives each name the fate of its last step, and drops from `tables` a temporary name that only serves a swap. */
function withFates(pairs: TableMove[]): Names {
  const moves = pairs.map(
    ({ from, to }): TableMove => ({ from: { ...from, fate: "gone" }, to: { ...to, fate: "replaced" } }),
  );
  const steps = moves.flatMap(({ from, to }) => [from, to]);
  const tables = steps.filter((step) => {
    const same = steps.filter(({ schema, name }) => schema === step.schema && name === step.name);
    return step === same.at(-1) && !(same[0]?.fate === "replaced" && step.fate === "gone");
  });
  return { tables, moves };
}

function inAlter(cursor: Cursor): Names {
  const own = tableName(cursor);
  for (const clause of cursor.items()) {
    if (clause.has("EXCHANGE") && clause.skipPast("WITH TABLE")) return { tables: [own, tableName(clause)] };
    if (!takeTableRename(clause)) continue;
    const next = tableName(clause);
    if (cursor.dialect === "oracle" && next.name.startsWith("BIN$")) return { tables: [{ ...own, fate: "gone" }] };
    // Only MySQL reads the new name in the session's schema.
    const schema = next.schema ?? (cursor.dialect === "mysql" ? undefined : own.schema);
    return withFates([{ from: own, to: { name: next.name, schema } }]);
  }
  return {};
}
