import type { Cursor } from "./cursor.js";
import type { NamedTable } from "./parsed-ddl.js";

/** The tables that a DROP, RENAME or ALTER names. The cursor is after the word TABLE. */
export function findNamedTables(verb: string | undefined, cursor: Cursor): NamedTable[] {
  cursor.take("IF EXISTS");
  if (verb === "DROP") return cursor.items().map((item) => ({ ...tableName(item), fate: "gone" }));
  if (verb === "RENAME") return afterRenames(cursor.items().flatMap(renamePair));
  return verb === "ALTER" ? inAlter(cursor) : [];
}

function tableName(cursor: Cursor): NamedTable {
  const parts = cursor.qualifiedName();
  return { schema: parts.at(-2), name: parts.at(-1) as string };
}

function renamePair(item: Cursor): NamedTable[] {
  const from = tableName(item);
  if (!item.skipPast("TO")) throw item.notUnderstood();
  return [
    { ...from, fate: "gone" },
    { ...tableName(item), fate: "replaced" },
  ];
}

/** Gives each name the fate of its last step, and drops a temporary name that only serves a swap. */
function afterRenames(steps: NamedTable[]): NamedTable[] {
  return steps.filter((step) => {
    const same = steps.filter(({ schema, name }) => schema === step.schema && name === step.name);
    return step === same.at(-1) && !(same[0]?.fate === "replaced" && step.fate === "gone");
  });
}

function inAlter(cursor: Cursor): NamedTable[] {
  const own = tableName(cursor);
  for (const clause of cursor.items()) {
    if (clause.has("EXCHANGE") && clause.skipPast("WITH TABLE")) return [own, tableName(clause)];
    const isRename = clause.take("RENAME TO", "RENAME AS") || (clause.take("RENAME") && !clause.has("TO"));
    if (!isRename) continue;
    const next = tableName(clause);
    // Only MySQL reads the new name in the session's schema.
    const schema = next.schema ?? (cursor.dialect === "mysql" ? undefined : own.schema);
    return [
      { ...own, fate: "gone" },
      { name: next.name, schema, fate: "replaced" },
    ];
  }
  return [];
}
