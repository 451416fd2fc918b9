// PostgreSQL's arrays. Debezium sends a JSON array, and spells each item by its type.
import { parse as parseArray } from "postgres-array";
import { plainDecimal } from "../../../model/values/decimal.js";
import { stringifyExact } from "../../../model/values/exact-json.js";
import { numberText, type Value } from "../../../model/values/value.js";
import { numberValue } from "../spelling.js";
import { DOUBLES, NUMBER } from "./doubles.js";
import { jsonMeaning, parseJson } from "./json.js";
import { asRead, type Hints, type Spelling, type Spellings, spelling } from "./spelling.js";
import { DAYS, timestampCounts, unitsFrom, withDigits, withoutZeros } from "./times.js";

const TEXTS = /^(jsonb?|character(\(\d+\))?|inet|cidr|macaddr8?|(int[48]|num|date|ts)range)$/;
const DATE = /^\d{4}-\d\d-\d\d$/;
const TIMESTAMP = /^\d{4}-\d\d-\d\d [\d:.]+$/;
const INSTANT = /^(\d{4}-\d\d-\d\d) ([\d:.]+)\+00$/;

/** Undefined if it is not known how items of this type are sent. */
export function arraySpellings(itemType: string, hints: Hints): Spellings | undefined {
  const items = itemSpellings(itemType, hints);
  const scalar = (value: Value): string => {
    const text = numberText(value);
    if (text === undefined) return JSON.stringify(value);
    // Java does not always print a float with the fewest digits.
    if (itemType === "real") return String(Math.fround(Number(text)));
    return itemType === "double precision" ? String(Number(text)) : (plainDecimal(text) ?? text);
  };
  return items && { all: [...items.map(arrayOf), asRead(/^\{/)], meaning: (cell) => jsonMeaning(cell, scalar) };
}

function itemSpellings(type: string, hints: Hints): Spelling[] | undefined {
  if (TEXTS.test(type)) return [spelling(/^/, String)];
  if (type === "oid") return [spelling(NUMBER, numberValue, "bigint")];
  if (type === "real" || type === "double precision") return [DOUBLES];
  if (type.startsWith("numeric")) return [spelling(NUMBER, numberValue, "number"), spelling(NUMBER, String), DOUBLES];
  if (type === "date")
    return timeItems([ofForm(DATE, DATE, String)], [DAYS, ofForm(DATE, /^[\d-]+Z$/, (text) => `${text}Z`)], hints);
  if (/^timestamp(\(\d\))? with time zone$/.test(type))
    return [ofForm(INSTANT, /T.*Z$/, (text) => `${withDigits(text.slice(0, -3), 6).replace(" ", "T")}Z`)];
  if (!/^timestamp(\(\d\))? without time zone$/.test(type)) return undefined;
  const usual = /\([0-3]\)/.test(type) ? 3 : 6;
  const iso = (text: string): string => withoutZeros(text).replace(" ", "T");
  const texts = unitsFrom(usual, hints).map((digits) =>
    ofForm(TIMESTAMP, TIMESTAMP, (text) => withDigits(text, digits)),
  );
  return timeItems(
    [...texts, ofForm(TIMESTAMP, /T[\d:.]+$/, iso)],
    [...timestampCounts(usual, hints), ofForm(TIMESTAMP, /T[\d:.]+Z$/, (text) => `${iso(text)}Z`)],
    hints,
  );
}

/** Only a schema makes stagemerge decode the items. Without one they stay as they are sent. */
function timeItems(decoded: Spelling[], sent: Spelling[], { typedBy }: Hints): Spelling[] {
  return typedBy === "schemas" ? [...decoded, ...sent] : [...sent, ...decoded];
}

/** Spells only text of the form `from`, which leaves out `infinity` and the years before Christ. */
function ofForm(from: RegExp, to: RegExp, spell: (text: string) => string): Spelling {
  return spelling(to, (text) => (from.test(text) ? spell(text) : undefined));
}

function arrayOf(item: Spelling): Spelling {
  const fits = (value: Value): boolean => {
    if (typeof value === "string") return (!item.type || !/\d/.test(value)) && item.fits(value);
    return value === null || (item.type !== undefined && item.fits(stringifyExact(value)));
  };
  return {
    needs: item.needs,
    fits(cell) {
      const items = parseJson(cell);
      return Array.isArray(items) && items.every(fits);
    },
    spell(text) {
      const texts: unknown[] = parseArray(text);
      // Debezium has no schema for more than one dimension.
      const items = texts.map((one) => (typeof one === "string" ? item.spell(one) : one === null ? null : undefined));
      return items.every((one) => one !== undefined) ? items : undefined;
    },
  };
}
