// With column mapping, data files and statistics know a column by a physical name and an id, which a rename keeps.
import { randomUUID } from "node:crypto";
import { COLUMN_MAPPING } from "../../model/layout.js";
import type { Metadata } from "./actions.js";
import { allFields, type DeltaType, type Field, formatSchema } from "./schema.js";

const PHYSICAL_NAME = "delta.columnMapping.physicalName";
const FIELD_ID = "delta.columnMapping.id";
const MAX_ID = "delta.columnMapping.maxColumnId";

/** `none`, `name` or `id`. */
export function mappingMode({ configuration }: Metadata): string {
  return configuration?.[COLUMN_MAPPING]?.toLowerCase() ?? "none";
}

/** A field as data files name it and all that is nested in it. */
export function physicalField(metadata: Metadata, field: Field): Field {
  if (mappingMode(metadata) === "none") return field;
  return mapField(field, (one) => ({ ...one, name: String(one.metadata[PHYSICAL_NAME] ?? one.name) }));
}

export function fieldId({ metadata }: Field): number | undefined {
  return metadata[FIELD_ID] === undefined ? undefined : Number(metadata[FIELD_ID]);
}

/**
 * The metadata with these fields. Under column mapping, those that are new get a physical name and an id.
 * `keepsNames` is for a table that is only now being mapped, whose files have the columns' own names.
 */
export function withFields(metadata: Metadata, fields: Field[], { keepsNames = false } = {}): Metadata {
  if (mappingMode(metadata) === "none") return { ...metadata, schemaString: formatSchema(fields) };
  const ids = allFields(fields).map((field) => fieldId(field) ?? 0);
  let lastId = Math.max(Number(metadata.configuration?.[MAX_ID] ?? 0), ...ids);
  const mapped = (field: Field): Field => {
    if (fieldId(field) !== undefined) return field;
    const name = keepsNames ? field.name : `col-${randomUUID()}`;
    return { ...field, metadata: { ...field.metadata, [FIELD_ID]: ++lastId, [PHYSICAL_NAME]: name } };
  };
  const schemaString = formatSchema(fields.map((field) => mapField(field, mapped)));
  return { ...metadata, schemaString, configuration: { ...metadata.configuration, [MAX_ID]: String(lastId) } };
}

function mapField(field: Field, change: (field: Field) => Field): Field {
  const mapType = (type: DeltaType): DeltaType => {
    if (typeof type === "string") return type;
    if (type.type === "array") return { ...type, elementType: mapType(type.elementType) };
    if (type.type === "map") return { ...type, keyType: mapType(type.keyType), valueType: mapType(type.valueType) };
    return { ...type, fields: type.fields.map((inner) => mapField(inner, change)) };
  };
  return { ...change(field), type: mapType(field.type) };
}
