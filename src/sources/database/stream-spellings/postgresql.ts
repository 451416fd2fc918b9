// The types of PostgreSQL that have no Delta type of their own.
import { plainDecimal, withScale } from "../../../model/values/decimal.js";
import { exactNumber } from "../../../model/values/exact-json.js";
import type { Value } from "../../../model/values/value.js";
import { numberValue } from "../spelling.js";
import { arraySpellings } from "./arrays.js";
import { MANY_BITS, ONE_BIT } from "./bytes.js";
import { POSTGRESQL_POINTS } from "./geometry.js";
import { INTERVALS } from "./intervals.js";
import { jsonMeaning } from "./json.js";
import { asRead, type Hints, type Spellings, spelling, WHOLE_NUMBER } from "./spelling.js";
import { zonedTimeSpellings } from "./times.js";

const HSTORE_PAIR = /"([^"\\]*(?:\\.[^"\\]*)*)"=>(?:NULL|"([^"\\]*(?:\\.[^"\\]*)*)")/gs;

/** The symbols depend on `lc_monetary`. Debezium assumes two digits after the point. */
const MONEY = /\d[.,]\d\d\D*$/;

/** Both values of `hstore.handling.mode` give a JSON object, with its members in no set order. */
const HSTORES: Spellings = {
  all: [spelling(/^\{/, hstoreAsJson), asRead(/^("|$)/)],
  meaning: (cell) => jsonMeaning(cell),
};

const AMOUNTS: Spellings = {
  all: [spelling(/^-?\d[\d.E-]*$/, amount, "number"), asRead(MONEY)],
  meaning: plainDecimal,
};

const BY_TYPE: [RegExp, Spellings][] = [
  [/^interval\b/, INTERVALS],
  [/^time\([0-3]\) with time zone$/, zonedTimeSpellings(3)],
  [/^time(\(\d\))? with time zone$/, zonedTimeSpellings(6)],
  [/^bit( varying)?\(1\)$/, ONE_BIT],
  [/^bit\b/, MANY_BITS],
  [/(^|\.)hstore$/, HSTORES],
  [/^money$/, AMOUNTS],
  [/^oid$/, { all: [{ ...spelling(WHOLE_NUMBER, numberValue, "bigint"), read: String }] }],
  [/^point$/, POSTGRESQL_POINTS],
  [/^(int[48]|num|date|ts)range$/, { all: [asRead(/^(empty$|[[(])/)] }],
  // The stream has the bounds in the zone of the connector's session, and a read has them in UTC.
  [/^tstzrange$/, { all: [asRead(/^(empty|[[(]("[^"]*\+00")?,("[^"]*\+00")?[\])])$/)] }],
  [/^tsvector$/, { all: [asRead(/^('|$)/)] }],
];

export function postgresqlSpellings(sqlType: string, hints: Hints): Spellings | undefined {
  if (sqlType.endsWith("[]")) return arraySpellings(sqlType.slice(0, -2), hints);
  return BY_TYPE.find(([pattern]) => pattern.test(sqlType))?.[1];
}

function hstoreAsJson(text: string): string {
  const json = (escaped: string | undefined): string => JSON.stringify(escaped?.replace(/\\(.)/gs, "$1") ?? null);
  return `{${[...text.matchAll(HSTORE_PAIR)].map(([, key, value]) => `${json(key)}:${json(value)}`).join(",")}}`;
}

function amount(text: string): Value | undefined {
  if (!MONEY.test(text)) return undefined;
  return exactNumber(withScale(BigInt(`${/[-(]/.test(text) ? "-" : ""}${text.replace(/\D/g, "")}`), 2));
}
