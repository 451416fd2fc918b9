import { LRUCache } from "lru-cache";
import type { Dialect, Shape, SourceType } from "../../model/change.js";
import { MAX_PRECISION, nearestDecimal } from "../../model/column.js";
import { type Convert, decimal, type FieldType, LOGICAL_TYPES } from "../../model/types/logical-types.js";
import { stringifyExact } from "../../model/values/exact-json.js";
import { isValueObject, textOf, type Value, type ValueObject } from "../../model/values/value.js";
import type { FormatSettings } from "../../settings/format-settings.js";
import { badRecord } from "./fields.js";
import { lossyColumns } from "./lossy-columns.js";
import type { MetaColumns } from "./meta-columns.js";
import { declaredScale, propagatedType } from "./propagated-types.js";
import { namesSavedMessage } from "./saved-messages.js";
import type { ImageEdit } from "./scanned-image.js";
import { isAddedField } from "./unwrapped.js";

/** What a Kafka Connect schema says about a table's columns. */
export interface RowSchema {
  shape: Shape;
  /** Kafka Connect and Avro write every field of a struct, so a null may be a column that GoldenGate did not send. */
  nullMayBeMissing: boolean;
  lossyColumns: Partial<Record<Dialect, string[]>>;
  /** Replaces the values of logical types by plain ones. */
  logicalTypes: LogicalTypes;
}

interface LogicalTypes extends ImageEdit {
  concerns(name: string): boolean;
  apply(name: string, value: Value, dialect?: Dialect): Value;
}

/** The name of a struct whose values leave missing columns out. */
export const OMITS_MISSING = "stagemerge.OmitsMissing";

const PLAIN_TYPES = new Map<Value | undefined, SourceType>([
  ["boolean", "boolean"],
  ["int8", "tinyint"],
  ["int16", "smallint"],
  ["int32", "int"],
  ["int64", "bigint"],
  ["float", "float"],
  ["float32", "float"],
  ["double", "double"],
  ["float64", "double"],
  ["string", "string"],
  ["bytes", "binary"],
]);

/** The size limit of a cache of schemas. */
export const SCHEMA_CACHE_BYTES = 32 * 2 ** 20;

/** Reads the schemas of envelopes, giving one object for equal columns. */
export class RowSchemas {
  private readonly known = new LRUCache<string, RowSchema>({
    maxSize: SCHEMA_CACHE_BYTES,
    sizeCalculation: (_, id) => id.length,
  });

  constructor(
    private readonly templates: MetaColumns[],
    private readonly format: FormatSettings,
  ) {}

  /** Undefined for a schema that describes no row, such as a heartbeat's. */
  of(envelope: Value | undefined): RowSchema | undefined {
    const fields = fieldsOf(envelope);
    if (namesSavedMessage(fields.map(({ field }) => field)))
      return this.of(fields.find(({ field }) => field === "value"));
    const isUnwrapped = fields.some(({ field }) => field === "__op");
    const image = isUnwrapped
      ? undefined
      : (fields.find(({ field }) => field === "after") ?? fields.find(({ field }) => field === "before"));
    const columns = image ? fieldsOf(image) : this.besideMetadata(fields, isUnwrapped);
    if (columns.length === 0) return undefined;
    const nullMayBeMissing = image?.name !== OMITS_MISSING;
    const id = stringifyExact([nullMayBeMissing, columns]);
    const schema = this.known.get(id) ?? rowSchema(columns, this.format, nullMayBeMissing);
    this.known.set(id, schema);
    return schema;
  }

  /** The columns of GoldenGate's row model, or of an unwrapped Debezium record. */
  private besideMetadata(fields: ValueObject[], isUnwrapped: boolean): ValueObject[] {
    if (isUnwrapped) return fields.filter(({ field }) => !isAddedField(field));
    const meta = this.templates.find(({ operationField }) => fields.some(({ field }) => field === operationField));
    return meta ? fields.filter(({ field }) => !meta.fields.has(field as string)) : [];
  }
}

function rowSchema(fields: ValueObject[], format: FormatSettings, nullMayBeMissing: boolean): RowSchema {
  const columns = namedTypes(fields, format);
  const converters = new Map(columns.flatMap(({ name, convert }) => (convert ? [[name, convert]] : [])));
  return {
    shape: { types: columns.map(({ name, type }) => [name, type]) },
    nullMayBeMissing,
    lossyColumns: lossyColumns(fields),
    logicalTypes: {
      concerns: (name) => converters.has(name),
      apply(name, value, dialect) {
        const convert = converters.get(name);
        const plain = convert ? convert(value, dialect) : value;
        if (plain !== undefined) return plain;
        throw badRecord(
          `the value of column ${JSON.stringify(name)} is not of the type that the record's schema states`,
        );
      },
    },
  };
}

type NamedType = FieldType & { name: string };

function fieldsOf(struct: Value | undefined): ValueObject[] {
  return isValueObject(struct) && Array.isArray(struct.fields) ? struct.fields.filter(isValueObject) : [];
}

function namedTypes(fields: ValueObject[], format: FormatSettings = {}): NamedType[] {
  return fields.map((field) => {
    if (typeof field.field !== "string") throw badRecord("the record's schema has a field without a name");
    return { name: field.field, ...(propagatedType(field, format) ?? fieldType(field)) };
  });
}

function fieldType(field: Value | undefined): FieldType {
  if (!isValueObject(field)) return { type: "string" };
  if (field.name === "org.apache.kafka.connect.data.Decimal") return decimalType(field.parameters);
  return LOGICAL_TYPES.get(field.name) ?? { type: PLAIN_TYPES.get(field.type) ?? "string", convert: nested(field) };
}

function decimalType(parameters: Value | undefined): FieldType {
  const stated = isValueObject(parameters) ? parameters : {};
  const scale = Number(textOf(stated.scale));
  const precision = Number(textOf(stated["connect.decimal.precision"]));
  if (!Number.isInteger(scale)) throw badRecord("the record's schema has a decimal without a scale");
  const digits = Number.isInteger(precision) && precision > 0 ? precision : MAX_PRECISION;
  return { type: nearestDecimal(digits, declaredScale(scale)), convert: (value) => decimal(value, scale) };
}

/** Converts the logical types within a struct, an array or a map, if it has any. */
function nested(field: ValueObject): Convert | undefined {
  if (field.type === "struct") {
    const logical = namedTypes(fieldsOf(field)).filter(({ convert }) => convert);
    return logical.length === 0 ? undefined : (value) => convertedObject(value, logical);
  }
  const { type, convert } = fieldType(field.items ?? field.values);
  if (!convert) return undefined;
  if (field.type === "array") return (value) => convertedItems(value, convert);
  // A map whose keys are not strings comes as a list of pairs, and stays as it is.
  return (value) => {
    if (!isValueObject(value)) return value;
    const members = Object.keys(value).map((name) => ({ name, type, convert }));
    return convertedObject(value, members);
  };
}

function convertedItems(value: Value, convert: Convert): Value | undefined {
  if (!Array.isArray(value)) return undefined;
  const items = value.map((item) => (item === null ? null : convert(item)));
  return items.every((item) => item !== undefined) ? items : undefined;
}

/** Converts in place. Undefined if a member is not of its type. */
function convertedObject(object: Value, members: NamedType[]): Value | undefined {
  if (!isValueObject(object)) return undefined;
  for (const { name, convert } of members) {
    if (!Object.hasOwn(object, name) || object[name] === null) continue;
    const plain = convert?.(object[name] as Value);
    if (plain === undefined) return undefined;
    object[name] = plain;
  }
  return object;
}
