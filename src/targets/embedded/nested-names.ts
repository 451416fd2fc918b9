// Under column mapping, the fields inside a struct have physical names and ids too.
import { quoted } from "../../model/sql-template.js";
import { fieldId } from "../../storage/delta/column-mapping.js";
import { type DeltaType, type Field, sqlType } from "../../storage/delta/schema.js";

/** SQL that gives a value of the type `stored` the names of `shown`. A cast would match fields by their names. */
export function renamed(value: string, stored: DeltaType, shown: DeltaType, depth = 0): string {
  if (typeof stored === "string" || sqlType(stored) === sqlType(shown)) return value;
  const inner = (part: string, from: DeltaType, to: DeltaType): string => renamed(part, from, to, depth + 1);
  const item = `item${depth}`;
  if (stored.type === "array") {
    const { elementType } = shown as typeof stored;
    return `list_transform(${value}, lambda ${item}: ${inner(item, stored.elementType, elementType)})`;
  }
  if (stored.type === "map") {
    const { keyType, valueType } = shown as typeof stored;
    const entry = `{key: ${inner(`${item}.key`, stored.keyType, keyType)}, value: ${inner(`${item}.value`, stored.valueType, valueType)}}`;
    return `map_from_entries(list_transform(map_entries(${value}), lambda ${item}: ${entry}))`;
  }
  const members = stored.fields.map((field, index) => {
    const { name, type } = (shown as typeof stored).fields[index] as Field;
    return `${quoted(name)}: ${inner(`(${value}).${quoted(field.name)}`, field.type, type)}`;
  });
  return `CASE WHEN ${value} IS NOT NULL THEN {${members.join(", ")}} END`;
}

/** The members of DuckDB's FIELD_IDS option for those of the fields that have an id. */
export function fieldIds(fields: Field[]): string[] {
  return fields.flatMap((field) => {
    const id = fieldId(field);
    if (id === undefined) return [];
    return `${quoted(field.name)}: {${[`__duckdb_field_id: ${id}`, ...nestedIds(field.type)].join(", ")}}`;
  });
}

function nestedIds(type: DeltaType): string[] {
  if (typeof type === "string") return [];
  if (type.type === "struct") return fieldIds(type.fields);
  const parts = type.type === "array" ? { element: type.elementType } : { key: type.keyType, value: type.valueType };
  return Object.entries(parts).flatMap(([name, part]) => {
    const ids = nestedIds(part);
    return ids.length > 0 ? `${quoted(name)}: {${ids.join(", ")}}` : [];
  });
}
