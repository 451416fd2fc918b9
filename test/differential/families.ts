/** Column types whose values are compared in the same way. */
export interface Family {
  /** One spelling for each value, from the database's text or the table's. Shares no code with stagemerge. */
  canonical(text: string): string;
  /** The Delta types that docs/reference/types.md promises where the stream has schemas or DDL. */
  delta: RegExp;
  /** The `types` entry that a user needs where it has neither. */
  declared?: string;
}

const asItIs = (text: string): string => text;
const timestamp = { canonical: instant, delta: /^timestamp$/ };

export const FAMILIES = {
  number: { canonical: plainNumber, delta: /^(\w*int|decimal.*)$/ },
  // What `decimal.handling.mode` makes of decimals, as `string` and as `double`.
  digits: { canonical: plainNumber, delta: /^(string|decimal.*)$/ },
  rounded: { canonical: (text) => String(Number(text)), delta: /^(double|\w*int|decimal.*)$/ },
  float: { canonical: (text) => String(Math.fround(Number(text))), delta: /^(float|double)$/ },
  double: { canonical: (text) => String(Number(text)), delta: /^double$/ },
  // MySQL's BOOLEAN is a TINYINT(1), and Debezium sends it as either.
  boolean: { canonical: (text) => ({ true: "1", false: "0" })[text] ?? text, delta: /^(boolean|\w*int)$/ },
  text: { canonical: asItIs, delta: /^string$/ },
  json: { canonical: compactJson, delta: /^string$/ },
  binary: { canonical: (text) => text.replaceAll("\n", ""), delta: /^binary$/, declared: "binary" },
  geometry: { canonical: (text) => (text[0] === "{" ? JSON.parse(text).wkb : text), delta: /^string$/ },
  bits: { canonical: bitsNumber, delta: /^binary$/, declared: "binary" },
  date: { canonical: asItIs, delta: /^date$/, declared: "date" },
  millis: { ...timestamp, declared: "timestamp(millis)" },
  micros: { ...timestamp, canonical: (text) => instant(uncounted(text)), declared: "timestamp(micros)" },
  zoned: { ...timestamp, declared: "timestamp" },
  // Without schemas or DDL, a time of day stays a count of microseconds.
  time: { canonical: (text) => countOfDay(text, 6), delta: /^string$/ },
  zonedTime: { canonical: microsOfUtcDay, delta: /^string$/ },
  timeInMillis: { canonical: (text) => countOfDay(text, 3), delta: /^bigint$/ },
  timeInNanos: { canonical: (text) => countOfDay(text, 9), delta: /^bigint$/ },
} satisfies Record<string, Family>;

function plainNumber(text: string): string {
  const [, sign, whole, fraction = "", exponent = "0"] = /^(-?)(\d+)(?:\.(\d*))?(?:e([+-]?\d+))?$/i.exec(text) ?? [];
  if (whole === undefined) return text;
  const digits = (whole + fraction).replace(/0+$/, "");
  return digits ? `${sign}${BigInt(digits)}e${Number(exponent) + whole.length - digits.length}` : "0";
}

function compactJson(text: string): string {
  return text.replace(/"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*|\s+/g, (token) =>
    token.startsWith('"') ? JSON.stringify(JSON.parse(token)) : plainNumber(token.trim()),
  );
}

/** Debezium sends bits as little-endian bytes. The databases are asked for `#` and binary digits. */
function bitsNumber(text: string): string {
  if (text.startsWith("#")) return String(BigInt(`0b0${text.slice(1)}`));
  return String(BigInt(`0x0${Buffer.from(text, "base64").reverse().toString("hex")}`));
}

function instant(text: string): string {
  const [, day, time, fraction = ""] = /^([\d-]+)[T ]([\d:]+)(?:\.(\d+))?(?:Z|\+00)?$/.exec(text) ?? [];
  return day ? `${day} ${time}.${fraction.padEnd(6, "0")}` : text;
}

/** Without schemas, a timestamp that had to be declared `string` stays a count of microseconds, or ISO text. */
function uncounted(text: string): string {
  if (text === "+292278994-08-16T23:00:00Z") return "infinity";
  if (text === "-292275055-05-16T23:00:00Z") return "-infinity";
  if (!/^-?\d+$/.test(text)) return text;
  if (text === String(2n ** 63n - 1n)) return "infinity";
  return text === String(-(2n ** 63n)) ? "-infinity" : new Date(Number(text) / 1000).toISOString();
}

/** `time.precision.mode=structured` keeps a time's offset, and the other modes send it in UTC. */
function microsOfUtcDay(text: string): string {
  const [, time = text, offset = "00:00"] = /^(.*)\+(\d\d:\d\d)$/.exec(text) ?? [];
  const micros = Number(countOfDay(time, 6)) - Number(countOfDay(`${offset}:00`, 6));
  return Number.isNaN(micros) ? text : String(micros);
}

function countOfDay(text: string, digits: number): string {
  const [, sign, hours, minutes, seconds, fraction = ""] = /^(-?)(\d+):(\d\d):(\d\d)(?:\.(\d+))?Z?$/.exec(text) ?? [];
  if (hours === undefined) return text;
  const whole = (Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds);
  return `${sign}${whole * 10 ** digits + Number(fraction.padEnd(9, "0")) / 10 ** (9 - digits)}`;
}
