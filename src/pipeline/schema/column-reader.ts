import type { Cell } from "../../model/column.js";
import type { RawCell } from "../../model/raw-cell.js";
import { type StagedChange, whereIs } from "../../model/staged-change.js";
import { ConversionError } from "../../model/types/to-cell.js";
import { stringifyExact, valueAt } from "../../model/values/exact-json.js";
import { type JsonScanner, Kind, type Token } from "../../model/values/json-scanner.js";
import { numberText, type Value } from "../../model/values/value.js";
import type { TimeMode } from "../../settings/format-settings.js";
import { inline } from "../../settings/map/entry-text.js";
import type { CellReader } from "./cell-reader.js";
import { Hold } from "./hold.js";
import { PlainValues } from "./plain-values.js";
import type { SchemaColumn } from "./schema.js";
import type { SchemaBuilder } from "./schema-builder.js";
import { readSentValue } from "./sent-values.js";
import { inForce, isTime, type Statement } from "./stated-types.js";

const LONGEST_QUOTED_VALUE = 80;

/** Turns the scanned values of one column into cells. A value that does not fit holds the table. */
export class ColumnReader {
  private plain: PlainValues;
  /** The statement of the column's type under which a value was last converted, which makes the column follow it. */
  private followed: Statement | undefined = undefined;

  /** It must not be used after a DDL has changed the column. */
  constructor(
    readonly column: SchemaColumn,
    private readonly builder: SchemaBuilder,
    private readonly cells: CellReader,
    private readonly timeMode: TimeMode,
  ) {
    this.plain = new PlainValues(column, cells.timeZone);
  }

  read(scanner: JsonScanner, token: Token, change: StagedChange): RawCell {
    const kind = scanner.kind(token);
    if (kind === Kind.null) return null;
    const { column } = this;
    if (!this.plain.isCurrent) this.plain = new PlainValues(column, this.cells.timeZone);
    const stated = column.stated && hasSentValues(change) ? inForce(column.stated, change.rank) : undefined;
    const mayBePlain = !stated || (stated === this.followed && !mayBeEncoded(stated, kind));
    const cell = mayBePlain ? this.plain.read(scanner, token) : undefined;
    if (cell !== undefined) return cell;
    const value = valueAt(scanner, token);
    if (stated && (typeof value === "string" || numberText(value) !== undefined)) this.followed = stated;
    return this.convert(value, change);
  }

  private convert(value: Value, change: StagedChange): Cell {
    const { column } = this;
    const { schema } = this.builder;
    const plain = hasSentValues(change) ? readSentValue(schema, column, value, change.rank, this.timeMode) : value;
    const cell = plain instanceof ConversionError ? plain : this.cells.read(column, plain);
    if (!(cell instanceof ConversionError))
      return cell !== null && this.wasFloat(change) ? String(Math.fround(Number(cell))) : cell;
    const text = stringifyExact(value);
    const quoted = text.length > LONGEST_QUOTED_VALUE ? `${text.slice(0, LONGEST_QUOTED_VALUE)}…` : text;
    // Text keeps every value as it is.
    const example = /\bstring\b/.test(cell.advice)
      ? `, for example \`types: ${inline({ [column.source as string]: "string" })}\``
      : "";
    throw new Hold(
      `column ${column.source} is ${column.type}, and the value ${quoted} at ${whereIs(change)} ${cell.reason}`,
      `Declare ${column.source} under \`types\` in the table's \`map\` entry, as ${cell.advice}${example}.`,
      [change],
    );
  }

  /** The source gave its floats all their digits when it made the column a double. */
  private wasFloat(change: StagedChange): boolean {
    const { column } = this;
    if (column.widenedFrom !== "float" || column.type !== "double") return false;
    const sent = change.shape?.types?.find(([name]) => this.builder.nameToday(name, change) === column.source)?.[1];
    return (sent ?? inForce(column.stated, change.rank)?.type) === "float";
  }
}

/** Whether the values are still in Debezium's encodings. A record's schema makes them plain, and so does an initial load. */
function hasSentValues({ shape, snapshot, position }: StagedChange): boolean {
  return !shape?.types && !(snapshot && position === undefined);
}

/** Whether a value that looks plain may mean another one: a count of time, or the Base64 of a decimal. */
function mayBeEncoded(stated: Statement, kind: number): boolean {
  return stated.scale !== undefined && (kind === Kind.text || isTime(stated));
}
