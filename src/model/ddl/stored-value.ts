import type { Dialect } from "../change.js";
import { findByName } from "../names.js";
import { digitsOf, plainDecimal } from "../values/decimal.js";
import { parseTimestamp } from "../values/time.js";
import { ExactNumber, type Value } from "../values/value.js";
import type { Constant } from "./constant.js";
import type { DataType, Members } from "./data-type.js";

const TIME = /^(\d{4}[-/]\d\d[-/]\d\d)(?:[T ](\d\d?:\d\d(?::\d\d(?:\.(\d+))?)?) ?(.*))?$/;

/** The most padding that is written out. No database has a longer fixed-length type. */
const MAX_PADDING = 10_485_760;

/** What a column stores for `constant`. Undefined where the database would round it, or may convert it otherwise. */
export function storedValue(constant: Constant, dataType: DataType, dialect: Dialect): Value | undefined {
  if (constant.kind === "null") return null;
  if (dataType.type === undefined || (dataType.padding?.length ?? 0) > MAX_PADDING) return undefined;
  if (dataType.members) return storedMembers(constant, dataType.members);
  if (dataType.normalizes) return constant.text === "{}" || constant.text === "[]" ? constant.text : undefined;
  switch (dataType.type) {
    case "string":
      return storedText(constant, dataType);
    case "binary":
      return storedBytes(constant, dataType, dialect);
    case "boolean":
      return storedBoolean(constant);
    case "date":
    case "timestamp":
      // Oracle reads bare text by the session's NLS_DATE_FORMAT.
      return constant.kind === "time" || dialect !== "oracle" ? storedTime(constant, dataType) : undefined;
    default:
      return storedNumber(constant, dataType);
  }
}

/** What MySQL gives old rows in a new NOT NULL column that has no default. Its zero date is no date. */
export function zeroValue(dataType: DataType): Value | undefined {
  const empty = dataType.type === "string" || dataType.type === "binary";
  const firstMember = dataType.members?.isSet === false ? dataType.members.names[0] : undefined;
  return storedValue({ kind: "text", text: firstMember ?? (empty ? "" : "0") }, dataType, "mysql");
}

/** MySQL stores members as they were declared, and in that order. A number would pick them by their places. */
function storedMembers({ kind, text }: Constant, { names, isSet }: Members): string | undefined {
  if (kind !== "text") return undefined;
  const given = isSet ? text.split(",").filter(Boolean) : [text];
  const chosen = given.map((member) => findByName(names, member, String));
  return chosen.includes(undefined) ? undefined : names.filter((name) => chosen.includes(name)).join(",");
}

function storedText({ kind, text }: Constant, { padding }: DataType): string | undefined {
  // Databases print fractions differently.
  const plainInteger = kind === "number" && /^(0|-?[1-9]\d*)$/.test(text);
  if (kind !== "text" && kind !== "empty" && !plainInteger) return undefined;
  if (!padding) return text;
  const missing = padding.length - [...text].length;
  // How many bytes other text takes depends on the database's character set.
  const countable = padding.unit === "characters" || missing === 0 || Buffer.byteLength(text) === text.length;
  return missing >= 0 && countable ? text + " ".repeat(missing) : undefined;
}

function storedBytes({ kind, text }: Constant, { padding }: DataType, dialect: Dialect): string | undefined {
  const hex = kind === "hex" || (kind === "text" && dialect === "oracle") || text === "";
  if (!hex || !/^([0-9a-f]{2})*$/i.test(text)) return undefined;
  return Buffer.from(text.padEnd(2 * (padding?.length ?? 0), "0"), "hex").toString("base64");
}

function storedBoolean({ text }: Constant): boolean | undefined {
  if (/^(1|t|true|y|yes|on)$/i.test(text)) return true;
  return /^(0|f|false|n|no|off)$/i.test(text) ? false : undefined;
}

function storedTime({ text }: Constant, { type, scale = 0, zoned = false }: DataType): string | undefined {
  const [, day, time = "00:00:00", fraction = "", zone = ""] = TIME.exec(text) ?? [];
  if (!day || !parseTimestamp(text, "UTC")) return undefined;
  if (zoned !== (zone !== "") || /[1-9]/.test(fraction.slice(scale))) return undefined;
  const date = day.replaceAll("/", "-");
  if (type === "date") return /[1-9]/.test(time) ? undefined : date;
  return `${date} ${time} ${zone}`.trimEnd();
}

function storedNumber({ kind, text }: Constant, { scale }: DataType): Value | undefined {
  const plain = kind === "number" || kind === "text" ? plainDecimal(text.trim()) : undefined;
  if (plain === undefined) return undefined;
  if (scale !== undefined && digitsOf(plainDecimal(`${plain}e${scale}`) ?? "0.1").fraction > 0) return undefined;
  return String(Number(plain)) === plain ? Number(plain) : new ExactNumber(plain);
}
