import type { Change, Image, SourceType } from "../../../model/change.js";
import { decimalOf } from "../../../model/column.js";
import type { StatedType } from "../../../model/ddl/parsed-ddl.js";
import {
  type Encoding,
  type Encodings,
  encodingAt,
  encodingsAfterExport,
  historyOf,
  withColumns,
} from "../../../model/encodings.js";
import { StagemergeError } from "../../../model/errors.js";
import type { SourceState } from "../../../model/manifest.js";
import { findByName } from "../../../model/names.js";
import { LOWEST_RANK } from "../../../model/rank.js";
import type { DeclaredType } from "../../../model/types/declared-type.js";
import { decimal, variableScaleDecimal } from "../../../model/types/logical-types.js";
import { ConversionError, converterFor, toPlainNumber } from "../../../model/types/to-cell.js";
import { exactNumber } from "../../../model/values/exact-json.js";
import { numberText, type Value } from "../../../model/values/value.js";
import { isNumeric, isRespelledNumber } from "../../../settings/map/masks.js";
import { masksOf } from "../../../settings/map/shaping.js";
import { hasName } from "../../../settings/map/source-columns.js";
import type { Route } from "../../../settings/map/table-map.js";
import type { Settings } from "../../../settings/settings.js";
import { type DecimalForms, readDecimalText } from "../../schema/decimal-forms.js";
import { hasUnit, isTime } from "../../schema/stated-types.js";
import { type CountedColumn, readCount } from "../../schema/time-counts.js";
import { decodeUnsigned } from "../../schema/unsigned-bigint.js";

/** Gives what the stage knows of a record's source table. */
export type StateOf = (change: Change) => SourceState | undefined;

/** Gives masks and expressions the values that Debezium's records would have had with a schema, as an initial load does. */
export class ValueDecoder {
  /** The source columns whose values a mask or an expression depends on. */
  private readonly names: string[];
  /** What the values of this run have shown. */
  private readonly forms: { decimals?: DecimalForms } = {};
  private readonly counted = new Map<string, CountedColumn>();

  constructor(
    private readonly route: Route,
    private readonly settings: Settings,
    private readonly stateOf: StateOf,
  ) {
    const { rule, columns } = route;
    const masked = masksOf(rule).flatMap(([name, mask]) =>
      mask === "redact" || columns.expressionOf(name) ? [] : name,
    );
    this.names = [...masked, ...columns.inputs];
  }

  image(image: Image, change: Change): Image {
    if (!change.untypedFrom || this.names.length === 0) return image;
    return Object.fromEntries(Object.entries(image).map(([name, value]) => [name, this.value(name, value, change)]));
  }

  value(name: string, sent: Value, change: Change): Value {
    if (!change.untypedFrom) return this.textAsNumber(name, sent, change);
    if (sent === null || !hasName(this.names, name)) return sent;
    const history = historyOf(this.stateOf(change)?.encodings, name);
    const stated = (history && encodingAt(history, change)) ?? {};
    const plain = this.decoded(name, variableScaleDecimal(sent) ?? sent, stated);
    if (!(plain instanceof ConversionError)) return plain;
    throw new StagemergeError("input", `${this.route.target}: the value of ${name} ${plain.reason}`, {
      fix: `Have the connector send schemas. Or declare ${name} under \`types\`, as ${plain.advice}.`,
    });
  }

  /** The encodings with a mark on each column that this record is the first to leave in doubt. Undefined if there is none. */
  afterSent(row: Image, change: Change): Encodings | undefined {
    const { encodings, described } = this.stateOf(change) ?? {};
    if (this.names.length === 0 || (change.untypedFrom && described !== undefined)) return undefined;
    const mayBeEncoded = (name: string, value: Value): boolean =>
      (change.untypedFrom !== undefined && (isCount(value) || isBase64(value))) ||
      this.mayBeNumber(name, value, change);
    const doubtful = Object.entries(row).filter(
      ([name, value]) =>
        hasName(this.names, name) && !historyOf(encodings, name) && !this.declared(name) && mayBeEncoded(name, value),
    );
    if (doubtful.length === 0) return undefined;
    return withColumns(
      encodings,
      doubtful.map(([name, value]) => [name, [{ isAssumed: true, wasCount: isCount(value) || undefined }]]),
    );
  }

  /** The encodings once a row of an initial load is staged. Undefined if they stay as they are. */
  afterLoaded(change: Change): Encodings | undefined {
    const { encodings, described } = this.stateOf(change) ?? {};
    if (described !== undefined) return undefined;
    const encodable = (this.route.columns.lastTypes ?? []).filter(
      ([name, type]) => hasName(this.names, name) && (isTimeType(type) || isNumeric(type)),
    );
    return encodingsAfterExport(encodings, encodable);
  }

  /** GoldenGate may send a number as text, which only an export shows to be one. */
  private textAsNumber(name: string, sent: Value, change: Change): Value {
    if (!this.mayBeNumber(name, sent, change) || this.declared(name)) return sent;
    const type = historyOf(this.stateOf(change)?.encodings, name)?.[0]?.type;
    return type && isNumeric(type) ? asNumber(sent) : sent;
  }

  /** Whether a value has another mask as a number than as the text that its record takes it for. */
  private mayBeNumber(name: string, value: Value, { shape }: Change): boolean {
    if (!this.route.columns.maskOf(name) || !isRespelledNumber(value)) return false;
    const type = findByName(shape?.types ?? [], name, ([column]) => column)?.[1];
    return type === undefined || !isNumeric(type);
  }

  private decoded(name: string, sent: Value, stated: Encoding): Value | ConversionError {
    const declared = this.declared(name);
    if (stated.unsigned) return decodeUnsigned(sent) ?? sent;
    if (isCount(sent) && declared && isTimeType(declared.type)) {
      if (stated.scale === undefined || hasUnit(declared)) return converterFor(declared, this.settings.timeZone)(sent);
    }
    if (stated.scale === undefined)
      return this.unstated(name, sent, declared?.type ?? (stated.isAssumed ? stated.type : undefined));
    if (isTime(stated)) {
      if (isCount(sent))
        return readCount(this.countedColumn(name, stated), stated, sent, this.settings.format.timePrecisionMode);
      // `time.precision.mode=isostring` ends in Z although the column has no zone.
      return typeof sent === "string" ? sent.replace(/Z$/, "") : sent;
    }
    return asNumber(typeof sent === "string" ? readDecimalText(this.forms, stated, sent, LOWEST_RANK) : sent);
  }

  /** Throws if a value is in an encoding whose unit or scale nothing has stated. */
  private unstated(name: string, sent: Value, type: SourceType | undefined): Value {
    const isTimeCount = isTimeType(type) && isCount(sent);
    if (!isTimeCount && !(isDecimal(type) && isBase64(sent))) return isDecimal(type) ? asNumber(sent) : sent;
    const message = `${this.route.target}: ${name} is masked or read by an expression, and comes ${isTimeCount ? "as a count of an unknown unit" : "in Base64, with an unknown scale"}`;
    const way = isTimeCount
      ? `declare ${name} under \`types\`, as date, timestamp(millis) or timestamp(micros)`
      : "set the connector's `decimal.handling.mode` to string";
    const fix = `Set \`source.database\`, or have the connector send schemas, or ${way}. If ${name} is text, declare it as string.`;
    throw new StagemergeError("input", message, { fix });
  }

  private declared(name: string): DeclaredType | undefined {
    return findByName(Object.entries(this.route.rule.types), name, ([setting]) => setting)?.[1];
  }

  private countedColumn(name: string, { type }: StatedType): CountedColumn {
    if (this.counted.get(name)?.type !== type) this.counted.set(name, { type } as CountedColumn);
    return this.counted.get(name) as CountedColumn;
  }
}

/** NaN and its kin stay text. */
function asNumber(value: Value): Value {
  const digits = toPlainNumber(value);
  return digits === undefined ? value : exactNumber(digits);
}

function isCount(value: Value): boolean {
  return /^-?\d+$/.test(numberText(value) ?? "");
}

/** Text that is both Base64 and a number's digits does not count. */
function isBase64(value: Value): boolean {
  return typeof value === "string" && decimal(value, 0) !== undefined && toPlainNumber(value) === undefined;
}

function isDecimal(type: SourceType | undefined): boolean {
  return type !== undefined && (type === "number" || decimalOf(type) !== undefined);
}

function isTimeType(type: SourceType | undefined): boolean {
  return type === "date" || type === "timestamp";
}
