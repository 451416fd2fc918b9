import type { Cursor } from "./cursor.js";
import type { Rename } from "./parsed-ddl.js";

/** The column renames among a statement's clauses, whether or not the other clauses are understood. */
export function findRenames(cursor: Cursor): Rename[] {
  const verbs = cursor.dialect === "mysql" ? ["RENAME", "CHANGE"] : ["RENAME"];
  return cursor.splitBefore(...verbs).flatMap((clause) => {
    const verb = clause.take(...verbs);
    clause.take("COLUMN");
    clause.take("IF EXISTS");
    if (!verb || !clause.seesName()) return [];
    const from = clause.name();
    if ((verb === "RENAME" && !clause.take("TO")) || !clause.seesName()) return [];
    return [{ kind: "rename", from, to: clause.name() }];
  });
}
