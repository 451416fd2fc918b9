// Reads the usual values straight from a vector's memory. The client would make an object of each, or call into C++.
import { isAscii } from "node:buffer";
import { type DuckDBType, DuckDBTypeId } from "@duckdb/node-api";
import duckdb, { type Vector } from "@duckdb/node-bindings";
import type { Cell } from "../../model/column.js";
import { formatDate } from "../../model/values/calendar.js";
import { asBuffer } from "../../model/values/text.js";
import { formatTimestamp } from "../../model/values/time.js";
import { longAt, reusingLast, smallDecimal } from "../number-cells.js";

/** A text takes 16 bytes: its length, and then either itself, or its first four bytes and a pointer. */
const TEXT_BYTES = 16;
const LONGEST_INLINE = 12;

/** A cell that is kept also keeps the run that it was cut from. */
const LONGEST_RUN = 2 ** 16;

const INFINITE_DAYS = 2 ** 31 - 1;

/** Answers with undefined for a value that it leaves to the client. */
type Reader = (row: number) => Cell | undefined;

/** The rows must be read in their order. */
export function vectorReader(vector: Vector, rowCount: number, type: DuckDBType): Reader {
  const validity: Uint8Array | null = duckdb.vector_get_validity(vector, Math.ceil(rowCount / 64) * 8);
  const isValid = (row: number): boolean => !validity || ((validity[row >>> 3] as number) & (1 << (row & 7))) !== 0;
  const dataOf = (width: number): Buffer => asBuffer(duckdb.vector_get_data(vector, rowCount * width));
  const read =
    type.typeId === DuckDBTypeId.VARCHAR ? textReader(dataOf(TEXT_BYTES), isValid) : numberReader(type, dataOf);
  if (!read) return () => undefined;
  return validity ? (row) => (isValid(row) ? read(row) : null) : read;
}

function numberReader(type: DuckDBType, dataOf: (width: number) => Buffer): Reader | undefined {
  const ofLongs = (format: (value: number) => string | undefined): Reader => {
    const view = viewOf(dataOf(8));
    return (row) => {
      const value = longAt(view, row * 8);
      return typeof value === "number" ? format(value) : undefined;
    };
  };
  switch (type.typeId) {
    case DuckDBTypeId.BIGINT:
      return ofLongs(String);
    case DuckDBTypeId.TIMESTAMP:
    case DuckDBTypeId.TIMESTAMP_TZ:
      return ofLongs(reusingLast(formatTimestamp));
    case DuckDBTypeId.DATE: {
      const [view, format] = [viewOf(dataOf(4)), reusingLast(formatDate)];
      return (row) => {
        const days = view.getInt32(row * 4, true);
        return Math.abs(days) < INFINITE_DAYS ? format(days) : undefined;
      };
    }
    case DuckDBTypeId.DECIMAL: {
      if (type.width <= 9) return undefined;
      if (type.width <= 18) return ofLongs((unscaled) => smallDecimal(unscaled, type.scale));
      const view = viewOf(dataOf(16));
      return (row) => {
        const low = longAt(view, row * 16);
        const isSmall = typeof low === "number" && longAt(view, row * 16 + 8) === (low < 0 ? -1 : 0);
        return isSmall ? smallDecimal(low, type.scale) : undefined;
      };
    }
    default:
      return undefined;
  }
}

/** Slicing one string is several times as quick as decoding each value. */
function textReader(data: Buffer, isValid: (row: number) => boolean): Reader {
  const view = viewOf(data);
  const inline = data.toString("latin1");
  /** Long texts that lie end to end are fetched together. `ascii` is their text, if each byte is a character. */
  let run: { address: number; bytes: Buffer; ascii?: string } = { address: 0, bytes: Buffer.alloc(0) };

  const lengthAt = (at: number): number => view.getUint32(at, true);
  const addressAt = (at: number): number => Number(longAt(view, at + 8));
  const runFrom = (first: number): typeof run => {
    const address = addressAt(first);
    let length = lengthAt(first);
    for (let at = first + TEXT_BYTES; at < data.length && length < LONGEST_RUN; at += TEXT_BYTES) {
      if (!isValid(at / TEXT_BYTES) || lengthAt(at) <= LONGEST_INLINE) continue;
      if (addressAt(at) !== address + length) break;
      length += lengthAt(at);
    }
    const bytes = asBuffer(
      duckdb.get_data_from_pointer(data.buffer as ArrayBuffer, data.byteOffset + first + 8, length),
    );
    return { address, bytes, ascii: isAscii(bytes) ? bytes.toString("latin1") : undefined };
  };

  return (row) => {
    const at = row * TEXT_BYTES;
    const length = lengthAt(at);
    if (length <= LONGEST_INLINE) {
      const highBits = (view.getInt32(at + 4) | view.getInt32(at + 8) | view.getInt32(at + 12)) & 0x80808080;
      return highBits === 0 ? inline.slice(at + 4, at + 4 + length) : data.toString("utf8", at + 4, at + 4 + length);
    }
    const address = addressAt(at);
    // A system that tags its pointers has addresses that a number cannot hold.
    if (!Number.isSafeInteger(address)) return undefined;
    if (address < run.address || address + length > run.address + run.bytes.length) run = runFrom(at);
    const start = address - run.address;
    return run.ascii?.slice(start, start + length) ?? run.bytes.toString("utf8", start, start + length);
  };
}

function viewOf(bytes: Buffer): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}
