import { decimalOf } from "../../model/column.js";
import { StagemergeError } from "../../model/errors.js";
import { quoted } from "../../model/sql-template.js";

export type DeltaType =
  | string
  | { type: "struct"; fields: Field[] }
  | { type: "array"; elementType: DeltaType }
  | { type: "map"; keyType: DeltaType; valueType: DeltaType };

export interface Field {
  name: string;
  type: DeltaType;
  nullable: boolean;
  metadata: Record<string, unknown>;
}

/** The key of a field's metadata under which Spark records that a string is a `varchar(n)` or a `char(n)`. */
export const DECLARED_TYPE = "__CHAR_VARCHAR_TYPE_STRING";

const PLAIN_TYPES = [
  { delta: "boolean", name: "boolean", sql: "BOOLEAN" },
  { delta: "byte", name: "tinyint", sql: "TINYINT" },
  { delta: "short", name: "smallint", sql: "SMALLINT" },
  { delta: "integer", name: "int", sql: "INTEGER" },
  { delta: "long", name: "bigint", sql: "BIGINT" },
  { delta: "float", name: "float", sql: "FLOAT" },
  { delta: "double", name: "double", sql: "DOUBLE" },
  { delta: "string", name: "string", sql: "VARCHAR" },
  { delta: "binary", name: "binary", sql: "BLOB" },
  { delta: "date", name: "date", sql: "DATE" },
  { delta: "timestamp", name: "timestamp", sql: "TIMESTAMP WITH TIME ZONE" },
  { delta: "timestamp_ntz", name: "timestamp_ntz", sql: "TIMESTAMP" },
];

export function parseSchema(schemaString: string): Field[] {
  return (JSON.parse(schemaString) as { fields: Field[] }).fields;
}

export function formatSchema(fields: Field[]): string {
  const repeated = fields.find((field) => findField(fields, field.name) !== field);
  if (repeated) throw new StagemergeError("engine", `the column ${repeated.name} would be there twice`);
  return JSON.stringify({ type: "struct", fields });
}

export function newField({ name, type }: { name: string; type: string }): Field {
  return { name, type: deltaType(type), nullable: true, metadata: {} };
}

/** Finds a field by name. Like DuckDB, it ignores the case of ASCII letters only. */
export function findField(fields: Field[], name: string): Field | undefined {
  const fold = (text: string): string => text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
  const folded = fold(name);
  return fields.find((field) => field.name.length === name.length && fold(field.name) === folded);
}

/** The Delta type for a name in Spark SQL. */
export function deltaType(name: string): string {
  return PLAIN_TYPES.find((type) => type.name === name)?.delta ?? name;
}

/** A type's name in Spark SQL. */
export function typeName(type: DeltaType): string {
  if (typeof type === "string") return PLAIN_TYPES.find(({ delta }) => delta === type)?.name ?? type;
  if (type.type === "array") return `array<${typeName(type.elementType)}>`;
  if (type.type === "map") return `map<${typeName(type.keyType)},${typeName(type.valueType)}>`;
  return `struct<${type.fields.map((field) => `${field.name}:${typeName(field.type)}`).join(",")}>`;
}

/** A type's name in DuckDB. */
export function sqlType(type: DeltaType): string {
  if (typeof type === "string") {
    const sql = decimalOf(type) ? type : PLAIN_TYPES.find(({ delta }) => delta === type)?.sql;
    if (sql) return sql;
    throw new StagemergeError("engine", `the embedded engine does not implement the type ${type}`, {
      fix: "Use Spark for this table (`engine.url`, and `stagemerge move TABLE --to spark`).",
    });
  }
  if (type.type === "array") return `${sqlType(type.elementType)}[]`;
  if (type.type === "map") return `MAP(${sqlType(type.keyType)}, ${sqlType(type.valueType)})`;
  return `STRUCT(${type.fields.map((field) => `${quoted(field.name)} ${sqlType(field.type)}`).join(", ")})`;
}

/** The name in Spark SQL of a DuckDB type that has one, else its own in lower case. */
export function typeNameOfSql(sql: string): string {
  return PLAIN_TYPES.find((type) => type.sql === sql)?.name ?? sql.toLowerCase();
}

/** These fields and all that are nested in them. */
export function allFields(fields: Field[]): Field[] {
  return fields.flatMap((field) => [field, ...nestedFields(field.type)]);
}

function nestedFields(type: DeltaType): Field[] {
  if (typeof type === "string") return [];
  if (type.type === "array") return nestedFields(type.elementType);
  if (type.type === "map") return [...nestedFields(type.keyType), ...nestedFields(type.valueType)];
  return allFields(type.fields);
}
