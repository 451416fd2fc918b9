import type { SourceType } from "../../../model/change.js";
import type { ColumnType } from "../../../model/column.js";
import type { Value } from "../../../model/values/value.js";
import type { FormatSettings } from "../../../settings/format-settings.js";

/** One way in which a stream may send the values of a type. The connector's options choose among them. */
export interface Spelling {
  /** What the stream sends for the text that is read from the database. Undefined if that is not known. */
  spell(text: string): Value | undefined;
  /** Whether a cell has the form of such a value. */
  fits(cell: string): boolean;
  /** The type of such values, unless they are text or JSON. */
  type?: SourceType;
  /** Undoes `spell` for a cell that fits. Only a spelling that has this can be a key's. */
  read?(cell: string): string;
  /** It leaves the text as it is read, as an initial load does. */
  isAsRead?: boolean;
  /** It is not Debezium's default, yet is written where nothing shows the spelling. Such rows may not be the stream's. */
  isPresumed?: boolean;
  /** The settings name the mode that sends it. */
  isNamed?: boolean;
  /** Set where the form could be another spelling's, and no setting says which: what the table must show of it. */
  needs?: "agreement" | "no disagreement";
}

export interface Spellings {
  /** The one to prefer comes first. */
  all: Spelling[];
  /** One text for all cells that mean the same. Undefined for a cell of another form. */
  meaning?(cell: string): string | undefined;
}

/** What is known of a column's connector before any value has been looked at. */
export interface Hints extends Pick<FormatSettings, "binaryHandlingMode" | "timePrecisionMode"> {
  /** What gave the table's column its type: `types`, the records' schemas, its values, or nothing yet. */
  typedBy: "settings" | "schemas" | "values" | "nothing";
  storedType: ColumnType;
}

export const WHOLE_NUMBER = /^-?\d+$/;

export function spelling(form: RegExp, spell: Spelling["spell"], type?: SourceType): Spelling {
  return { spell, fits: (cell) => form.test(cell), type };
}

export function asRead(form: RegExp): Spelling {
  return { ...spelling(form, String), read: String, isAsRead: true };
}
