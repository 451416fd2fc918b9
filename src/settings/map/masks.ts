import { createHmac } from "node:crypto";
import type { SourceType } from "../../model/change.js";
import { decimalOf, isInteger } from "../../model/column.js";
import { type Converter, converterFor, toPlainNumber } from "../../model/types/to-cell.js";
import { stringifyExact } from "../../model/values/exact-json.js";
import type { Value } from "../../model/values/value.js";
import type { Mask } from "./shaping.js";

const HIDDEN = "****";
const HASH = /^[\da-f]{64}$/;
const DATE = /^\d{4}-\d\d-\d\d/;

/** Turns values into their masks. NULL stays NULL. */
export class Masker {
  private readonly toTimestamp: Converter;

  constructor(
    private readonly key: Buffer,
    timeZone: string,
  ) {
    this.toTimestamp = converterFor({ type: "timestamp" }, timeZone);
  }

  /** `type` is the column's at the source, if that is known. */
  mask(mask: Mask, value: Value, type?: SourceType): string | null {
    if (value === null) return null;
    if (mask === "redact") return HIDDEN;
    const text = this.plainText(value, type);
    if (mask === "hash") return createHmac("sha256", this.key).update(text).digest("hex");
    // Padding would take the place of the characters, and four of four would be the value itself.
    const characters = [...text.trimEnd()];
    return characters.length > 4 ? HIDDEN + characters.slice(-4).join("") : HIDDEN;
  }

  /** For a value that may be masked already. Only a hash changes if it is masked twice. */
  maskOnce(mask: Mask, value: Value): string | null {
    return mask === "hash" && typeof value === "string" && HASH.test(value) ? value : this.mask(mask, value);
  }

  /** One text for all the ways in which streams, databases and exports spell a value. */
  private plainText(value: Value, type: SourceType | undefined): string {
    // MySQL's TINYINT(1) comes as a boolean or as a number.
    if (typeof value === "boolean") return value ? "1" : "0";
    if (typeof value !== "string") return toPlainNumber(value) ?? stringifyExact(value);
    if (type !== undefined && isNumeric(type)) return toPlainNumber(value) ?? value;
    const instant = DATE.test(value) && this.toTimestamp(value);
    return typeof instant === "string" ? instant : value;
  }
}

/** Whether a value is text such as `10.50`, which is masked as `10.5` only if it is known to be a number. */
export function isRespelledNumber(value: Value): boolean {
  return typeof value === "string" && (toPlainNumber(value) ?? value) !== value;
}

export function isNumeric(type: SourceType): boolean {
  return type === "number" || type === "float" || type === "double" || isInteger(type) || decimalOf(type) !== undefined;
}
