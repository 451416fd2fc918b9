// How one Delta column's values go into a column of Cassandra, which the user may have given another type.

import { spelledOut } from "../../../model/cell-or-count.js";
import { type ColumnType, isInteger } from "../../../model/column.js";
import type { CopyColumn } from "../../../model/copy.js";
import { StagemergeError } from "../../../model/errors.js";
import { ConversionError, converterFor } from "../../../model/types/to-cell.js";
import { plainDecimal } from "../../../model/values/decimal.js";
import type { Allowance } from "../../../settings/copies/cassandra-settings.js";
import { isKey, type StoredColumn } from "./catalog.js";
import { CQL_TYPES, type CqlType } from "./cql-types.js";

export interface ValueOptions {
  allow: Allowance[];
  /** Of times that a text column has without a zone. */
  timeZone: string;
}

export interface Codec {
  /** Throws if the value does not fit. */
  encode(cell: string | number): Buffer;
  decode(bytes: Buffer): string;
}

type Convert = (cell: string) => string | ConversionError;

const CHANGE_IT = "Give the column another type in Cassandra, or by `types` in `map`.";

/** The type of a column that stagemerge creates. Its own times are text, since they have microseconds. */
export function cqlTypeFor({ type, isOwn }: CopyColumn): string {
  if (type === "string" || (isOwn && type === "timestamp")) return "text";
  return type === "binary" ? "blob" : type.replace(/\(.*/, "");
}

/** Throws if no value of the one type fits the other. */
export function codecFor(column: CopyColumn, stored: StoredColumn, { allow, timeZone }: ValueOptions): Codec {
  const cqlType = CQL_TYPES[stored.type];
  if (!cqlType || !canHold(stored.type, cqlType, column.type))
    throw new StagemergeError("config", `its column ${stored.name} is ${stored.type}, which holds no ${column.type}`, {
      fix: CHANGE_IT,
    });
  if (column.type === "binary" && stored.type === "uuid") return uuidBytes(stored);

  // Two keys that were rounded to one would be one row.
  const allows = (allowance: Allowance): boolean => allow.includes(allowance) && !isKey(stored);
  const truncates = stored.type === "timestamp" && allows("truncated-times");
  const reading = truncates ? "truncate" : allows("rounded-numbers") ? "round" : undefined;
  const isSame = cqlType.like === "string" || cqlType.like === column.type.replace(/\(.*/, "");
  const zone = column.type === "string" ? timeZone : "UTC";
  const convert = isSame ? undefined : converterTo(cqlType.like, reading, zone);
  const revert = isSame || column.type === "string" ? undefined : converterTo(column.type, "round", "UTC");
  const keepsSpelling = isKey(stored) && column.type === "string" && familyOf(cqlType.like) === "number";
  return {
    encode(value) {
      const cell = spelledOut(value, column.type);
      const converted = convert ? convert(cell) : cell;
      if (converted instanceof ConversionError) throw misfit(stored, converted.reason);
      if (keepsSpelling && converted !== cell) throw misfit(stored, "would be spelled differently as a number");
      const bytes = cqlType.encode(truncates ? `${converted.slice(0, -4)}000Z` : converted);
      if (bytes) return bytes;
      throw misfit(stored, stored.type === "timestamp" ? "has digits below a millisecond" : `is no ${stored.type}`);
    },
    decode(bytes) {
      const cell = cqlType.decode(bytes);
      const reverted = revert?.(cell);
      return typeof reverted === "string" ? reverted : cell;
    },
  };
}

function familyOf(type: string): string {
  if (isInteger(type) || /^(decimal|float|double)/.test(type)) return "number";
  return type === "date" ? "timestamp" : type;
}

/** Text may spell anything, and a column that has only had NULL is text too. So its values are judged one by one. */
function canHold(name: string, { like }: CqlType, type: ColumnType): boolean {
  if (type === "binary") return name === "blob" || name === "uuid";
  if (type === "string" || name === "text" || name === "ascii") return true;
  return familyOf(like) === familyOf(type) || (like === "boolean" && familyOf(type) === "number");
}

function converterTo(type: CqlType["like"], reading: "round" | "truncate" | undefined, timeZone: string): Convert {
  if (type === "decimal") return (cell) => plainDecimal(cell) ?? new ConversionError("is not a number");
  return converterFor({ type, reading }, timeZone);
}

/** Oracle keeps a UUID as RAW(16). */
function uuidBytes(stored: StoredColumn): Codec {
  return {
    encode(cell) {
      const bytes = Buffer.from(cell as string, "base64");
      if (bytes.length !== 16) throw misfit(stored, "does not have 16 bytes");
      return bytes;
    },
    decode: (bytes) => bytes.toString("base64"),
  };
}

function misfit(stored: StoredColumn, reason: string): StagemergeError {
  const allowance = /digits below/.test(reason) ? "truncated-times" : /rounded/.test(reason) && "rounded-numbers";
  const orAllow = allowance && !isKey(stored) ? ` Or set \`allow: ${allowance}\` in the copy's entry.` : "";
  const fix = stored.type === "timestamp" ? `${CHANGE_IT} A text column keeps all digits.` : CHANGE_IT;
  const message = `a value for its ${stored.type} column ${stored.name} ${reason}`;
  return new StagemergeError("engine", message, { fix: fix + orAllow });
}
