import avsc from "avsc";
import { exactLong } from "../../../storage/files/avro.js";

/** What GoldenGate puts around an Avro record, to say which schema it has. */
export interface Wrapper {
  table: string;
  /** The schema's fingerprint, or its hash in older versions. Avro writes a long and an int alike. */
  schemaId: bigint;
  payload: Buffer;
}

export const WRAPPER_NAME = "oracle.goldengate.generic_wrapper";

const WRAPPER = avsc.Type.forSchema(
  {
    type: "record",
    name: WRAPPER_NAME,
    fields: [
      { name: "table", type: "string" },
      { name: "schemaId", type: "long" },
      { name: "payload", type: "bytes" },
    ],
  },
  { registry: { long: exactLong } },
);

/** Errors show the name, so bytes that only happen to parse must not pass for one. */
const TABLE_NAME = /^[^\p{C}\ufffd]+\.[^\p{C}\ufffd]+$/u;

/** The wrappers of a message, which may hold a whole transaction. Undefined if it is anything else. */
export function wrappersIn(message: Buffer): Wrapper[] | undefined {
  const wrappers: Wrapper[] = [];
  try {
    for (let at = 0; at < message.length; ) {
      const { value, offset } = WRAPPER.decode(message, at);
      if (offset < 0 || !TABLE_NAME.test(value.table) || value.payload.length === 0) return undefined;
      wrappers.push(value);
      at = offset;
    }
  } catch {
    return undefined;
  }
  return wrappers;
}

/** The numbers by which a wrapper may name this schema, its fingerprint first. An editor may have changed the line ends of the text. */
export function schemaIdsOf(text: string, type: avsc.Type): bigint[] {
  const asSent = text.trim().replace(/\r\n?/g, "\n");
  const spellings = [text, asSent, asSent.replaceAll("\n", "\r\n")];
  return [...new Set([fingerprintOf(type), ...spellings.map(javaHashOf)])];
}

const EMPTY = 0xc15d213aa4d7a795n;

const CRC_TABLE = Array.from({ length: 256 }, (_, byte) => {
  let crc = BigInt(byte);
  for (let bit = 0; bit < 8; bit++) crc = (crc >> 1n) ^ (crc & 1n ? EMPTY : 0n);
  return crc;
});

/** The CRC-64 of Avro's specification, over the schema's canonical form. That form leaves out logical types. */
function fingerprintOf(type: avsc.Type): bigint {
  let crc = EMPTY;
  for (const byte of Buffer.from(JSON.stringify(type.schema())))
    crc = (crc >> 8n) ^ (CRC_TABLE[Number(crc & 0xffn) ^ byte] as bigint);
  return BigInt.asIntN(64, crc);
}

/** Java's `String.hashCode`. */
function javaHashOf(text: string): bigint {
  let hash = 0;
  for (let at = 0; at < text.length; at++) hash = (Math.imul(hash, 31) + text.charCodeAt(at)) | 0;
  return BigInt(hash);
}
