// Cassandra's types, between canonical text and the bytes of its protocol. The driver would take a `Date` or a number,
// and wrap or round without a word what does not fit.

import { isIP } from "node:net";
import { types } from "cassandra-driver";
import type { ColumnType } from "../../../model/column.js";
import { formatDate } from "../../../model/values/calendar.js";
import {
  digitsOf,
  floatText,
  fromTwosComplement,
  fromUnscaled,
  toTwosComplement,
  toUnscaled,
} from "../../../model/values/decimal.js";
import { dateDays, formatTimestamp } from "../../../model/values/time.js";

export interface CqlType {
  /** The Delta type whose canonical text it takes and gives. `decimal` has any number of digits. */
  like: ColumnType | "decimal";
  /** Undefined for a value that the Delta type has and this one has not. */
  encode(cell: string): Buffer | undefined;
  decode(bytes: Buffer): string;
}

/** A date is an unsigned count of days, in which this is 1970-01-01. */
const EPOCH_DAY = 2 ** 31;

const UUID = /^[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}$/i;
const TIME = /^([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?$/;

function sized(length: number, write: (bytes: Buffer, cell: string) => unknown): (cell: string) => Buffer {
  return (cell) => {
    const bytes = Buffer.allocUnsafe(length);
    write(bytes, cell);
    return bytes;
  };
}

function integer(like: ColumnType, length: number): CqlType {
  return {
    like,
    encode: sized(length, (bytes, cell) =>
      length === 8 ? bytes.writeBigInt64BE(BigInt(cell)) : bytes.writeIntBE(Number(cell), 0, length),
    ),
    decode: (bytes) => String(fromTwosComplement(bytes)),
  };
}

/** In the fewest bytes, as other clients write it: a partition is found by its key's bytes. */
function varintOf(value: bigint): Buffer {
  return toTwosComplement(value, ((value < 0n ? ~value : value).toString(2).length >> 3) + 1);
}

function withSign(number: number, text: string): string {
  return Object.is(number, -0) ? "-0" : text;
}

function uuid(isValid: (bytes: Buffer) => boolean): CqlType {
  return {
    like: "string",
    encode: (cell) => (UUID.test(cell) ? [Buffer.from(cell.replaceAll("-", ""), "hex")].find(isValid) : undefined),
    decode: (bytes) => new types.Uuid(bytes).toString(),
  };
}

const millisOf = sized(8, (bytes, cell) => bytes.writeBigInt64BE(BigInt(Date.parse(`${cell.slice(0, -4)}Z`))));

export const CQL_TYPES: Record<string, CqlType | undefined> = {
  boolean: { like: "boolean", encode: (cell) => Buffer.of(Number(cell === "true")), decode: ([one]) => `${one !== 0}` },
  tinyint: integer("tinyint", 1),
  smallint: integer("smallint", 2),
  int: integer("int", 4),
  bigint: integer("bigint", 8),
  varint: {
    like: "decimal",
    encode: (cell) => (cell.includes(".") ? undefined : varintOf(BigInt(cell))),
    decode: (bytes) => String(fromTwosComplement(bytes)),
  },
  decimal: {
    like: "decimal",
    encode(cell) {
      const scale = digitsOf(cell).fraction;
      const unscaled = varintOf(toUnscaled(cell, scale));
      const bytes = Buffer.allocUnsafe(4 + unscaled.length);
      unscaled.copy(bytes, bytes.writeInt32BE(scale));
      return bytes;
    },
    decode: (bytes) => fromUnscaled(fromTwosComplement(bytes.subarray(4)), bytes.readInt32BE()),
  },
  float: {
    like: "float",
    encode: sized(4, (bytes, cell) => bytes.writeFloatBE(Number(cell))),
    decode: (bytes) => withSign(bytes.readFloatBE(), floatText(bytes.readFloatBE())),
  },
  double: {
    like: "double",
    encode: sized(8, (bytes, cell) => bytes.writeDoubleBE(Number(cell))),
    decode: (bytes) => withSign(bytes.readDoubleBE(), String(bytes.readDoubleBE())),
  },
  date: {
    like: "date",
    encode: sized(4, (bytes, cell) => bytes.writeUInt32BE(dateDays(cell) + EPOCH_DAY)),
    decode: (bytes) => formatDate(bytes.readUInt32BE() - EPOCH_DAY),
  },
  timestamp: {
    like: "timestamp",
    encode: (cell) => (cell.endsWith("000Z") ? millisOf(cell) : undefined),
    decode: (bytes) => formatTimestamp(bytes.readBigInt64BE() * 1000n),
  },
  blob: { like: "binary", encode: (cell) => Buffer.from(cell, "base64"), decode: (bytes) => bytes.toString("base64") },
  text: { like: "string", encode: (cell) => Buffer.from(cell), decode: String },
  ascii: {
    like: "string",
    encode: (cell) => (/\P{ASCII}/u.test(cell) ? undefined : Buffer.from(cell)),
    decode: String,
  },
  uuid: uuid(() => true),
  timeuuid: uuid((bytes) => bytes.readUInt8(6) >> 4 === 1),
  inet: {
    like: "string",
    encode: (cell) => (isIP(cell) && !cell.includes("%") ? types.InetAddress.fromString(cell).getBuffer() : undefined),
    decode: (bytes) => new types.InetAddress(bytes).toString(),
  },
  time: {
    like: "string",
    encode: (cell) => (TIME.test(cell) ? types.LocalTime.fromString(cell).toBuffer() : undefined),
    decode: (bytes) => types.LocalTime.fromBuffer(bytes).toString(),
  },
};
