import type { Dialect } from "../../model/change.js";
import { isValueObject, textOf, type ValueObject } from "../../model/values/value.js";

/** The logical types whose arrays get a placeholder, as those of plain strings and of 32- and 64-bit integers do. */
const WITH_PLACEHOLDER = /^io\.debezium\.(data\.(Json|Uuid)|time\.Date)$/;

/** The columns in which Debezium may send an ordinary-looking value in place of the true one, by dialect. */
export function lossyColumns(fields: ValueObject[]): Partial<Record<Dialect, string[]>> {
  const namesOf = (is: (field: ValueObject) => boolean): string[] =>
    fields.filter(is).map(({ field }) => field as string);
  return { postgresql: namesOf(isArrayWithoutPlaceholder), mysql: namesOf(isRequiredDate) };
}

/** An array without a placeholder comes as null where an update has left it in TOAST. */
function isArrayWithoutPlaceholder({ items }: ValueObject): boolean {
  if (!isValueObject(items)) return false;
  const name = textOf(items.name);
  return name ? !WITH_PLACEHOLDER.test(name) : !["string", "int32", "int64"].includes(items.type as string);
}

/** In a NOT NULL column, MySQL's zero date comes as 1970. */
function isRequiredDate({ optional, name }: ValueObject): boolean {
  return optional === false && /(Date|Timestamp)$/.test(textOf(name) ?? "");
}
