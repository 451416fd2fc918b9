import type { Cell } from "../../model/column.js";

/** A key as messages show it, such as `ID=7, PART=NULL`. */
export function describeKey(names: (string | undefined)[], key: Cell[]): string {
  return key.map((cell, at) => `${names[at]}=${cell ?? "NULL"}`).join(", ");
}
