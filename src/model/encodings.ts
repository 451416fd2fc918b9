// Without a schema, Debezium sends dates and times as counts, and decimals in Base64. A merge decodes them by the table's
// schema. Masks and expressions need them before they are staged, so a table's head also has what was stated of them.

import type { Change, SourceType } from "./change.js";
import type { StatedType } from "./ddl/parsed-ddl.js";
import type { ReadDdl } from "./ddl/read-ddl.js";
import { findByName } from "./names.js";

export interface Encoding extends StatedType {
  /** Where the column changed to this type. The first type holds for all that is earlier. */
  since?: { order: string; time?: number };
  /** Nothing has been stated. `type` is an export's, and without it, values that may be encoded were shaped as they came. */
  isAssumed?: boolean;
  /** Those values were whole numbers, which is right for all but a date or a time. */
  wasCount?: boolean;
}

export interface Encodings {
  /** Each column's encodings, oldest first, by its name at the source. A column that was always plain is not listed. */
  columns: Record<string, Encoding[]>;
  /** How many columns have proved to be encoded after their values were shaped as they were sent. */
  misread?: number;
}

export function historyOf(encodings: Encodings | undefined, column: string): Encoding[] | undefined {
  return encodings && findByName(Object.entries(encodings.columns), column, ([name]) => name)?.[1];
}

/** The encoding that a record has. Its time tells a late record from one of a new log, whose positions begin again. */
export function encodingAt(history: Encoding[], { position, time }: Change): Encoding | undefined {
  const precedes = ({ since }: Encoding): boolean =>
    since !== undefined &&
    position?.order !== undefined &&
    position.order < since.order &&
    (time ?? 0) <= (since.time ?? Infinity);
  return history.findLast((encoding) => !precedes(encoding)) ?? history[0];
}

/** The encodings after a DDL or a look at the dictionary. Undefined if they stay as they are. */
export function encodingsAfter(known: Encodings | undefined, ddl: ReadDdl, change: Change): Encodings | undefined {
  const { position, time } = change;
  const since = position?.order === undefined ? undefined : { order: position.order, time };
  const changed: [string, Encoding[]][] = ddl.renames.flatMap(({ from, to }) => {
    const history = historyOf(known, from);
    return history && !historyOf(known, to) ? [[to, history] as [string, Encoding[]]] : [];
  });
  let { misread } = known ?? {};
  for (const [name, { type, scale, unsigned }] of ddl.stated) {
    const isEncoded = scale !== undefined || unsigned === true;
    const stated = isEncoded ? { type, scale, unsigned } : {};
    const history = historyOf(known, name) ?? [];
    const old = encodingAt(history, change);
    if (!old || old.isAssumed) {
      if (old || isEncoded) changed.push([name, [stated]]);
      if (old && !old.type && isEncoded) misread = (misread ?? 0) + 1;
    } else if (old.type !== stated.type || old.scale !== stated.scale || old.unsigned !== stated.unsigned) {
      const isRepeat = since && history.some((other) => other.since?.order === since.order);
      if (!isRepeat) changed.push([name, history.toSpliced(history.indexOf(old) + 1, 0, { ...stated, since })]);
    }
  }
  return changed.length > 0 ? { ...withColumns(known, changed), misread } : undefined;
}

/** The encodings after an export has shown the types of some columns, though not their units or scales. */
export function encodingsAfterExport(
  known: Encodings | undefined,
  types: [string, SourceType][],
): Encodings | undefined {
  const open = types.filter(
    ([name]) => historyOf(known, name)?.every(({ isAssumed, type }) => isAssumed && !type) ?? true,
  );
  if (open.length === 0) return undefined;
  const wasMisread = ([name, type]: [string, SourceType]): boolean | undefined =>
    historyOf(known, name)?.some(({ wasCount }) => !wasCount || type === "date" || type === "timestamp");
  const misread = (known?.misread ?? 0) + open.filter(wasMisread).length;
  return {
    ...withColumns(
      known,
      open.map(([name, type]) => [name, [{ type, isAssumed: true }]]),
    ),
    misread,
  };
}

export function withColumns(known: Encodings | undefined, changed: [string, Encoding[]][]): Encodings {
  const others = Object.entries(known?.columns ?? {}).filter(([name]) => !findByName(changed, name, ([own]) => own));
  return { ...known, columns: Object.fromEntries([...others, ...changed]) };
}
