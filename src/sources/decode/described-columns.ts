import type { DescribedColumn, Dialect } from "../../model/change.js";
import { isValueObject, textOf, type ValueObject } from "../../model/values/value.js";

/** The columns of a table in the `tableChanges` of Debezium's schema events. Undefined if it lists none. */
export function describedColumns(table: ValueObject | undefined, dialect: Dialect): DescribedColumn[] | undefined {
  const columns = (Array.isArray(table?.columns) ? table.columns.filter(isValueObject) : []).flatMap((column) => {
    const [name, typeName] = [textOf(column.name), textOf(column.typeName)];
    if (!name || !typeName) return [];
    const fill = textOf(column.defaultValueExpression);
    return [{ name, type: typeOf(typeName, column, dialect), fill, isRequired: column.optional === false }];
  });
  return columns.length > 0 ? columns : undefined;
}

function typeOf(typeName: string, column: ValueObject, dialect: Dialect): string {
  const sizes = typeName.includes("(") ? [] : sizesOf(typeName, column, dialect).filter((size) => size !== undefined);
  // As in `DECIMAL UNSIGNED` or `int identity`, the sizes follow the first word.
  return sizes.length > 0 ? typeName.replace(/^\w+( varying| precision| raw)?/i, `$&(${sizes})`) : typeName;
}

/** The sizes that a DDL statement would give in parentheses after the type. */
function sizesOf(typeName: string, column: ValueObject, dialect: Dialect): (string | undefined)[] {
  const [length, scale] = [textOf(column.length), textOf(column.scale)];
  // Oracle's NUMBER without a precision has the length 0 or 38, and the scale -127 or none.
  if (/^number$/i.test(typeName) && (scale === "-127" || (scale === undefined && length !== undefined))) return [];
  if (/^(number|numeric|decimal|dec|fixed)\b/i.test(typeName))
    return length ? [length === "0" ? "38" : length, scale] : [];
  if (dialect === "mysql") return [length, scale];
  // Only MySQL has the digits of a second in `length`.
  if (/^(time|timestamp|datetime2|datetimeoffset)\b/i.test(typeName)) return [scale ?? length];
  return /char|binary|raw/i.test(typeName) ? [length] : [];
}
