// Debezium sends null for some arrays that an update left alone, and 1970 for MySQL's zero date. Both may be real values
// too, so what is known of the column decides whether they count as a risk.

import { type Change, parsedImage, type SentImage } from "../../../model/change.js";
import { EPOCH, epochDefaults } from "../../../model/ddl/epoch-defaults.js";
import type { TableHead } from "../../../model/manifest.js";
import { TextSlice } from "../../../model/values/text-slice.js";
import type { Value } from "../../../model/values/value.js";
import type { Risks } from "./risks.js";

type Traits = NonNullable<TableHead["traits"]>;

/** Whether the column goes to the table. */
type IsKept = (column: string) => boolean;

/** PostgreSQL moves a row's largest values to TOAST once it has 2 kB, which several arrays may make up together. */
export const LARGE_ARRAY = 32;

/** An initial load has arrays as text. This matches one of numbers, times or booleans. */
const ARRAY_TEXT = /^[[{]("?-?\d|[tf][,ra])/;

const ZERO_DATE = "zero date in ";

/** Finds the traits of columns that a change shows and that are not `known`. Undefined for nearly all changes. */
export function newTraits(change: Change, known: Traits | undefined): Traits | undefined {
  const { ddl, after, lossyColumns, position, snapshot } = change;
  let traits: Traits | undefined;
  if (ddl?.dialect === "mysql") {
    for (const name of epochDefaults(ddl.statement))
      if (!known?.[name]) traits = { ...traits, [name]: "epoch default" };
  }
  const isLoaded = snapshot === true && !position;
  // An image that has an array is always parsed.
  if (!after || after instanceof TextSlice || !(isLoaded || position?.log.kind === "postgresql")) return traits;
  for (const name of lossyColumns ?? Object.keys(after))
    if (isLargeArray(after[name], isLoaded) && !known?.[name]) traits = { ...traits, [name]: "large arrays" };
  return traits;
}

/** Whether a value of an initial load shows a trait of its column. */
export function showsTrait(value: Value): boolean {
  return isLargeArray(value, true);
}

function isLargeArray(value: Value | undefined, mayBeText: boolean): boolean {
  if (Array.isArray(value)) return value.length >= LARGE_ARRAY;
  if (!mayBeText || typeof value !== "string" || value.length < LARGE_ARRAY || !ARRAY_TEXT.test(value)) return false;
  return value.split(",", LARGE_ARRAY).length === LARGE_ARRAY;
}

/** Finds the arrays that an update without an old row, or the insert of a key change, may have lost. `oldImage` is from its delete. */
export function arrayRisks(
  change: Change,
  oldImage: SentImage | undefined,
  { traits = {}, risks }: TableHead,
  isKept: IsKept,
): Risks | undefined {
  const [after, old] = [parsedImage(change.after), parsedImage(oldImage)];
  const lost = (change.lossyColumns ?? Object.keys(traits))
    .filter((name) => traits[name] === "large arrays" && after[name] === null && (old[name] ?? null) === null)
    .filter((name) => isKept(name) && !risks?.[`array ${name}`]);
  if (lost.length === 0) return undefined;
  const describe = (name: string): string =>
    `an update has NULL in ${name}, which is also what the connector sends for a large array that did not change. Set ` +
    "REPLICA IDENTITY FULL on the table, and load it again";
  return Object.fromEntries(lost.map((name) => [`array ${name}`, describe(name)]));
}

/** Finds dates that may be zero dates. The risk ends with a snapshot in which the column is nullable, as they then come as NULL. */
export function zeroDateRisks(change: Change, { traits, risks }: TableHead, isKept: IsKept): Risks | undefined {
  const { lossyColumns, snapshot } = change;
  if (!change.after || !lossyColumns) return undefined;
  const mayHaveOne = !(change.after instanceof TextSlice) || (lossyColumns.length > 0 && change.after.includes("1970"));
  const after = mayHaveOne ? parsedImage(change.after) : {};
  let found: Risks | undefined;
  for (const name of lossyColumns) {
    const value = after[name];
    if (typeof value !== "string" || !EPOCH.test(value)) continue;
    if (traits?.[name] || risks?.[ZERO_DATE + name] || !isKept(name)) continue;
    const text =
      `${name} has 1970-01-01, which is also what the connector sends for a zero date. Let the column be NULL. ` +
      "Then have the connector take a snapshot";
    found = { ...found, [ZERO_DATE + name]: text };
  }
  for (const about in snapshot ? risks : undefined) {
    if (about.startsWith(ZERO_DATE) && !lossyColumns.includes(about.slice(ZERO_DATE.length)))
      found = { ...found, [about]: undefined };
  }
  return found;
}
