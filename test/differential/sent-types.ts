// Fits the column types to a connector's modes: which values it can send, and what the docs tell a user to declare.
import type { SourceType } from "./database.js";
import { FAMILIES, type Family } from "./families.js";
import type { Round, TimeMode } from "./round.js";
import type { Variant } from "./variant.js";

type Fit = (type: SourceType, round: Round, variant: Variant) => SourceType;

/** The modes that count all times in one unit. */
export const UNITS: Partial<Record<TimeMode, "millis" | "micros" | "nanos">> = {
  connect: "millis",
  microseconds: "micros",
  nanoseconds: "nanos",
};

/** The literals that a mode damages before it sends them. */
const DAMAGED: Partial<Record<TimeMode, RegExp>> = {
  connect: /\.\d{4}|^'(-\d|838|24):?/,
  nanoseconds: /^'(0|1[0-5]|9)\d+-|infinity/,
  isostring: /^'(-\d|838|24):?/,
  structured: /^'24:/,
};

export function isDecimal({ sql }: { sql: string }): boolean {
  return /^(decimal|numeric|money)/.test(sql);
}

export function isLocalTime({ family }: Pick<SourceType, "family">): boolean {
  return /^(millis|micros|time)/.test(family);
}

const declareUntyped: Fit = (type, _, { typesFrom }) => {
  const { declared }: Family = FAMILIES[type.family];
  return typesFrom === "settings" ? { ...type, declared } : type;
};

const fitTime: Fit = (type, { timeMode }, { typesFrom }) => {
  const unit = typesFrom === "settings" ? UNITS[timeMode] : undefined;
  // One `types` entry cannot give the units of both a date and a timestamp.
  if (type.family === "date" && (unit || timeMode === "nanoseconds")) return { ...type, widensTo: undefined };
  if (!isLocalTime(type)) return type;
  const fitted = { ...type, values: type.values.filter((value) => !DAMAGED[timeMode]?.test(value)) };
  if (!unit) return fitted;
  if (type.family !== "time") return { ...fitted, declared: `timestamp(${unit})`, needsSchemas: type.exceedsDelta };
  if (unit === "micros") return fitted;
  return { ...fitted, family: unit === "millis" ? "timeInMillis" : "timeInNanos", declared: "bigint" };
};

const fitDecimal: Fit = (type, { decimalMode, propagatesTypes }, { typesFrom }) => {
  // Rows from before the change would be exact, and later ones rounded.
  if (decimalMode === "double" && type.sql === "bigint") return { ...type, widensTo: undefined };
  // An array is stored as JSON, whose items stay the text that was sent.
  if (decimalMode === "string" && isDecimal(type) && type.family === "json")
    return { ...type, read: "to_json(?::text[])::text" };
  if (!isDecimal(type) || type.family !== "number") return type;
  if (decimalMode === "double") return { ...type, family: "rounded", exceedsDelta: typesFrom !== "schemas" };
  // A dictionary shows only the present scale.
  if (decimalMode === "precise") return typesFrom === "dictionary" ? { ...type, widensTo: undefined } : type;
  const hasType = typesFrom !== "schemas" || (propagatesTypes && /\([1-3]?\d,/.test(type.sql));
  return hasType ? type : { ...type, family: "digits" };
};

const fitBinary: Fit = (type, { binaryMode, propagatesTypes, dialect }, { typesFrom }) => {
  if (type.family !== "binary" || binaryMode === "bytes" || (typesFrom === "schemas" && propagatesTypes)) return type;
  if (binaryMode !== "hex") return typesFrom === "schemas" ? { ...type, declared: "binary" } : type;
  return { ...type, declared: "string", read: dialect === "mysql" ? "lower(hex(?))" : "encode(?, 'hex')" };
};

/** MySQL's connector fails at a default that is a struct. */
const fitStructured: Fit = (type, { timeMode, dialect }) =>
  timeMode === "structured" && dialect === "mysql" && (isLocalTime(type) || /^(date|zoned)$/.test(type.family))
    ? { ...type, defaults: undefined, unknownDefault: undefined }
    : type;

/** In the Base64 modes, PostgreSQL's connector sends NULL for a large value that is unchanged. */
const fitToast: Fit = (type, { binaryMode }) =>
  type.sql === "bytea" && binaryMode.startsWith("base64")
    ? { ...type, values: type.values.filter((value) => value.startsWith("'")) }
    : type;

/** Only schemas and DDL show which rows were written while the column was a float. */
const fitFloat: Fit = (type, _, { typesFrom }) =>
  type.family === "float" && typesFrom !== "schemas" && typesFrom !== "ddl" ? { ...type, widensTo: undefined } : type;

/** Avro's JSON form does not mark the bytes of a NOT NULL column. */
const fitAvroJson: Fit = (type, _, { form }) => {
  const mayBeBytes = isDecimal(type) || /^(binary|bits)$/.test(type.family) || type.sql === "bigint unsigned";
  return form === "avro-json" && (mayBeBytes || type.widensTo === "bigint unsigned")
    ? { ...type, staysNullable: true }
    : type;
};

const FITS = [declareUntyped, fitTime, fitStructured, fitDecimal, fitBinary, fitToast, fitFloat, fitAvroJson];

export function sentTypes(types: SourceType[], round: Round, variant: Variant): SourceType[] {
  return types
    .map((type) => FITS.reduce((fitted, fit) => fit(fitted, round, variant), type))
    .filter(({ needsSchemas }) => variant.typesFrom === "schemas" || !needsSchemas);
}
