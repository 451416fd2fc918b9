// Decides what a change becomes in a table that has `where` or `addColumns`. It does no I/O.
//
//   The row was     The row is     Staged
//   inside          inside         the update
//   outside         inside         an insert, without the before image
//   not shown       inside         an update that inserts the row if the table lacks it
//   not outside     outside        a delete, with no value of the row outside
//   outside         outside        nothing
//   not shown       not shown      what the table's row tells
//
// A proviso on the staged change has the fold check what was assumed here, as a late record may prove it wrong.

import type { Image } from "../../../model/change.js";
import { StagemergeError } from "../../../model/errors.js";
import { evaluate, readsChange } from "../../../model/expression/evaluate.js";
import type { Expression, Scope } from "../../../model/expression/expression.js";
import type { Proviso } from "../../../model/staged-change.js";
import { testsAbsence } from "../../../settings/map/shaping.js";
import { hasName } from "../../../settings/map/source-columns.js";
import type { ImageShaper } from "./image-shaper.js";
import { hasValues, picked, type RowOperation, type SentRow } from "./sent-row.js";

/** A change with its computed columns and masks, still under the source's column names. */
export interface Shaped {
  operation: RowOperation;
  before?: Image;
  after?: Image;
  proviso?: Proviso;
}

export interface Surroundings {
  /** The table's rows can be found by a key. */
  hasKey: boolean;
  /** Whether a column, which may be a computed one, is part of the key. */
  isKey(name: string): boolean;
  /** A row that the table has came onto this record's old key in the same transaction. */
  followsMove?: boolean;
  /** The record is the second half of a key change, whose first was left out. */
  followsLeftOutHalf?: boolean;
  /** The record is a row of a later snapshot, which may show that a row of the table has left unnoticed. */
  mayReplaceRow?: boolean;
  /** The table's values of the columns that the record lacks; null if it has no such row, undefined if nobody has looked. */
  found?: Image | null;
}

export type Decision = Shaped | "left out" | "needs the table";

export class RowFilter {
  private readonly where: Expression | undefined;
  private readonly skips: boolean;

  constructor(
    private readonly shaper: ImageShaper,
    private readonly sent: SentRow,
    private readonly around: Surroundings,
  ) {
    const { where, filterAction } = shaper.route.rule;
    this.where = where;
    this.skips = filterAction === "skip";
  }

  decide(): Decision {
    const { operation } = this.sent;
    return operation === "insert" ? this.insert() : operation === "update" ? this.update() : this.delete();
  }

  /** A delete that has only the row's old key. */
  removal(proviso?: Proviso): Shaped {
    const { isKey } = this.around;
    const { old } = this.sent;
    const before = picked(this.shaper.shaped(picked(old, isKey), this.scope(old), isKey), isKey);
    return { operation: "delete", before, proviso };
  }

  private insert(): Decision {
    const { sent, shaper, around } = this;
    const row = this.withNulls(sent.row);
    const passes = shaper.passes(this.scope(row));
    if (passes === false && (!around.mayReplaceRow || this.skips || around.found === null)) return "left out";
    if (passes === false) return around.found ? this.removal("crosses") : "needs the table";
    const isUnknown = (expression: Expression): boolean =>
      evaluate(expression, this.scope(row)) === undefined && sent.touches(expression) && !testsAbsence(expression);
    if (passes === undefined) return around.hasKey ? this.removal("unsure") : this.refuse();
    const after = shaper.shaped(sent.row, this.scope(row));
    if (!around.hasKey) return { operation: "insert", after };
    if (!sent.isWhole && shaper.computed.some(([, expression]) => isUnknown(expression)))
      return { operation: "insert", after, proviso: "unsure" };
    const mayLack = this.where !== undefined && sent.change.unsentColumns !== undefined;
    return {
      operation: "insert",
      after,
      proviso: around.followsLeftOutHalf ? "moves" : mayLack ? "may-lack" : undefined,
    };
  }

  private delete(): Decision {
    const { sent, around, shaper } = this;
    if (!this.where) return { operation: "delete", before: this.oldImage() };
    const passes = shaper.passes(this.scope(sent.old));
    if (passes === false && !sent.mayBeMadeUp) return "left out";
    if (passes && !sent.mayBeMadeUp && !around.followsMove)
      return { operation: "delete", before: this.oldImage(), proviso: this.unlessKept() };
    if (passes) return this.leaving(true);
    // In a shift of keys, the row that is meant may not be the one that the table now has under this key.
    const isMixedUp = around.followsMove && sent.mayBeMadeUp && hasValues(sent.before, sent.isKey);
    return this.keyOnly(isMixedUp ? "unsure" : "crosses");
  }

  private update(): Decision {
    const { sent, shaper, around, where } = this;
    const { found, hasKey } = around;
    const was = where && readsChange(where) ? undefined : shaper.passes(this.scope(sent.old));
    const isShown = shaper.passes(this.scope(sent.row));
    const needsValues = isShown !== false && was !== false && this.lacksInputs(sent.row);
    if ((isShown === undefined || needsValues) && hasKey && found === undefined) return "needs the table";
    if (isShown === undefined && !hasKey) return this.refuse();

    const row = { ...found, ...sent.row };
    // Such an update leaves its row on the side of the filter where it was.
    const staysPut = isShown === undefined && where !== undefined && !sent.touches(where) && !readsChange(where);
    const passes = staysPut ? found !== null : shaper.passes(this.scope(row));
    // The old key has two rows for a while, and nothing tells whether this is the one that is inside.
    const isMixedUp = around.followsMove && sent.changesKey && was === undefined;
    if (passes === undefined || (isMixedUp && !passes)) return this.removal("unsure");
    if (!passes && staysPut) return this.removal("not-found");
    if (!passes) return this.skips || was === false ? "left out" : this.leaving(was === true);

    const proviso = isMixedUp || (found && this.lacksInputs(row)) ? "unsure" : this.provisoOfUpdate(was);
    // Such an update assumes only that the table has its row, so it must compute nothing from that row's values.
    const needsOnlyRow = staysPut && !needsValues;
    const isComputed = (name: string): boolean => this.mayChange(name, was || needsOnlyRow);
    // A row that may enter needs every value that the record has.
    const after = shaper.shaped(was ? sent.after : sent.row, this.scope(row), isComputed);
    if (was === false && !this.skips) return { operation: "insert", after, proviso };
    if (was && found === undefined)
      return { operation: "update", before: sent.change.before && this.oldImage(), after, proviso };
    return { operation: "update", before: this.keyWith(needsOnlyRow ? {} : found), after, proviso };
  }

  private leaving(wasInside: boolean): Shaped {
    const { found, followsMove } = this.around;
    if (found) return { operation: "delete", before: this.keyWith(found), proviso: "found" };
    const proviso = followsMove ? "moves" : "crosses";
    return wasInside ? { operation: "delete", before: this.oldImage(), proviso } : this.keyOnly(proviso);
  }

  private keyOnly(proviso: Proviso): Shaped {
    const removal = this.removal(proviso);
    return Object.keys(removal.before ?? {}).length > 0 ? removal : this.refuse();
  }

  private provisoOfUpdate(was: boolean | undefined): Proviso | undefined {
    const { hasKey, found } = this.around;
    if (found === null && was) return "not-found";
    if (found) return "found";
    if (!hasKey || was) return this.unlessKept();
    if (this.skips) return "crosses";
    if (was === false && this.sent.changesKey) return "moves";
    return this.sent.isWhole ? "crosses" : "may-lack";
  }

  /** With `filterAction: skip`, the table may lack a row that is inside. */
  private unlessKept(): Proviso | undefined {
    return this.skips && this.where && this.around.hasKey ? "crosses" : undefined;
  }

  /** Whether a computed column may change, and `row` does not suffice to compute it. */
  private lacksInputs(row: Image): boolean {
    return this.shaper.computed.some(
      ([name, expression]) =>
        this.sent.lacks(expression).some((column) => !hasName(Object.keys(row), column)) &&
        this.mayChange(name, true) &&
        !testsAbsence(expression) &&
        evaluate(expression, this.scope(row)) === undefined,
    );
  }

  private mayChange(name: string, was: boolean | undefined): boolean {
    const expression = this.shaper.route.columns.expressionOf(name) as Expression;
    const { sent } = this;
    return !was || sent.lacks(expression).length === 0 || sent.touches(expression) || readsChange(expression);
  }

  private oldImage(): Image {
    const { sent, around, shaper } = this;
    // The row's own value of such a column is from an earlier change, and a made-up row may not be fit to compute with.
    const isOfRow = (name: string): boolean => !sent.mayBeMadeUp && !shaper.route.columns.dependsOnChange(name);
    const isRow = !around.hasKey && sent.operation === "delete";
    return shaper.shaped(sent.before, this.scope(sent.old), (name) => isRow || around.isKey(name) || isOfRow(name));
  }

  /** The old key, and those of the table's values that the change relies on. */
  private keyWith(assumed: Image | null | undefined): Image {
    return { ...assumed, ...this.removal().before };
  }

  /** What an insert leaves out is NULL. An expression that asks whether a column is absent is told so. */
  private withNulls(row: Image): Image {
    const { sent, shaper, where } = this;
    const expressions = [...(where ? [where] : []), ...shaper.computed.map(([, expression]) => expression)];
    const tested = expressions.filter(testsAbsence).flatMap((expression) => sent.lacks(expression));
    const isNull = (name: string): boolean =>
      !tested.includes(name) && !sent.change.unsentColumns?.some((other) => other.toLowerCase() === name.toLowerCase());
    const nulls = expressions.flatMap((expression) => sent.lacks(expression).filter(isNull));
    return nulls.length === 0 ? row : { ...row, ...Object.fromEntries(nulls.map((name) => [name, null])) };
  }

  private scope(row: Image): Scope {
    return this.shaper.scope(row, this.sent.change, this.sent.old);
  }

  private refuse(): never {
    const { target } = this.shaper.route;
    const names = this.where ? this.sent.lacks(this.where) : [];
    const lack = names.length > 0 ? names.join(", ") : "the old values";
    const message = `${target}: the ${this.sent.operation} lacks ${lack}, which \`where\` needs, and the table has no key to look its row up by`;
    throw new StagemergeError("input", message, {
      fix: "Have the source log all columns. For this record, name the table's `keys`, or let `where` decide with IS_ABSENT(column).",
    });
  }
}
