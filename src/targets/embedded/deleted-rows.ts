import type { RowSet } from "../../storage/delta/row-set.js";

/**
 * An SQL condition: the set at the place `file` has the row `file_row`. It finds a file's set by halving. A list of the
 * sets would be plainer, but DuckDB copies a list for each chunk of rows, so a scan would cost the table's size squared.
 */
export function isInSets(sets: RowSet[], first = 0): string {
  if (sets.every(({ bits }) => bits.length === 0)) return "false";
  if (sets.length === 1) return isInSet(sets[0] as RowSet);
  const half = sets.length >> 1;
  const [lower, upper] = [isInSets(sets.slice(0, half), first), isInSets(sets.slice(half), first + half)];
  return `CASE WHEN file < ${first + half} THEN ${lower} ELSE ${upper} END`;
}

function isInSet({ bits }: RowSet): string {
  // The last bit is clear, and stands for all later rows.
  const mask = Buffer.concat([bits, Buffer.of(0)]);
  const bit = `least(file_row::INTEGER, ${8 * mask.length - 1})`;
  // A set counts a byte's bits from the lowest, and DuckDB from the highest.
  return `get_bit(from_base64('${mask.toString("base64")}')::BIT, xor(${bit}, 7)) = 1`;
}
