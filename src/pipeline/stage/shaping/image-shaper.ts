import type { Change, Image, Shape, SourceType } from "../../../model/change.js";
import { evaluate, passes, typeOf } from "../../../model/expression/evaluate.js";
import type { Expression, Scope } from "../../../model/expression/expression.js";
import { findByName } from "../../../model/names.js";
import { type Converter, converterFor } from "../../../model/types/to-cell.js";
import type { Value } from "../../../model/values/value.js";
import { Masker } from "../../../settings/map/masks.js";
import { originalsOf } from "../../../settings/map/shadow-table.js";
import { masksOf } from "../../../settings/map/shaping.js";
import type { Route } from "../../../settings/map/table-map.js";
import type { Settings } from "../../../settings/settings.js";
import { type StateOf, ValueDecoder } from "./value-decoder.js";

/**
 * Gives one table's rows their computed columns and their masks. Streams, initial loads and comparisons all use it, and so
 * agree. Columns keep the source's names here, and the excluded ones are still there for expressions to read.
 */
export class ImageShaper {
  readonly computed: [name: string, expression: Expression][];
  readonly decoder: ValueDecoder;
  private readonly timeZone: string;
  private readonly masker: Masker;
  private readonly declared: [setting: string, convert: Converter][];
  private readonly shapes = new WeakMap<Shape, Shape>();
  private readonly untyped: Shape = {};

  constructor(
    readonly route: Route,
    settings: Settings,
    key: Buffer,
    stateOf: StateOf,
  ) {
    const { timeZone } = settings;
    this.timeZone = timeZone;
    this.decoder = new ValueDecoder(route, settings, stateOf);
    this.computed = Object.entries(route.rule.addColumns);
    const types = Object.entries(route.rule.types).filter(([, { type }]) => type !== "string" && type !== "boolean");
    this.declared = types.map(([name, type]) => [name, converterFor(type, timeZone)]);
    this.masker = new Masker(key, timeZone);
  }

  scope(row: Image, change: Change, before?: Image): Scope {
    // A shadow table's rows become its original's, and so have that table's name.
    const table = this.route.original && originalsOf(change.table)[0];
    return {
      row: this.decoder.image(row, change),
      before: before && this.decoder.image(before, change),
      change: table ? { ...change, table } : change,
      timeZone: this.timeZone,
    };
  }

  /** Whether the row is within `where`. Undefined if it lacks a column that would tell. */
  passes(scope: Scope): boolean | undefined {
    const { where } = this.route.rule;
    return where ? passes(where, scope) : true;
  }

  /** `image` with the columns that `scope` suffices to compute, and then masked. `computes` may choose among them. */
  shaped(image: Image, scope: Scope, computes?: (name: string) => boolean): Image {
    const { columns } = this.route;
    // The merge decodes the columns that have no mask.
    const entries = Object.entries(image).flatMap(([name, value]): [string, Value][] => {
      if (columns.expressionOf(name)) return [];
      return [[name, columns.maskOf(name) ? this.decoder.value(name, value, scope.change) : value]];
    });
    for (const [name, expression] of this.computed) {
      const value = computes?.(name) === false ? undefined : evaluate(expression, scope);
      if (value !== undefined) entries.push([name, value]);
    }
    return Object.fromEntries(entries.map(([name, value]) => [name, this.masked(name, value, scope.change.shape)]));
  }

  /** Masks what a user may have written into a released record, which has staged names and was shaped before. */
  remasked(image: Image): Image {
    const { rule, columns } = this.route;
    const masks = masksOf(rule).map(([name, mask]) => ({ name: columns.nameOf(name) ?? name, mask }));
    return Object.fromEntries(
      Object.entries(image).map(([name, value]) => {
        const mask = findByName(masks, name, (other) => other.name)?.mask;
        return [name, mask ? this.masker.maskOnce(mask, value) : value];
      }),
    );
  }

  /** The types of shaped rows, given those that their record states. */
  shape(sent: Shape = this.untyped): Shape {
    const known = this.shapes.get(sent);
    if (known) return known;
    const { columns } = this.route;
    const own = (sent.types ?? []).flatMap(([name]) => (columns.expressionOf(name) ? [] : name));
    const types = [...own, ...this.computed.map(([name]) => name)].flatMap((name): [string, SourceType][] => {
      const type = this.typeOf(name, sent);
      return type ? [[name, type]] : [];
    });
    const shape = { keys: sent.keys, types: sent.types && types };
    this.shapes.set(sent, shape);
    return shape;
  }

  typeOf(name: string, sent: Shape): SourceType | undefined {
    return this.route.columns.maskOf(name) ? "string" : this.clearType(name, sent);
  }

  masked(name: string, value: Value, sent: Shape | undefined): Value {
    const mask = this.route.columns.maskOf(name);
    if (!mask) return value;
    // A declared type reads what the record does not explain, such as a count of days. Its cell is the value's plain text.
    const declared = findByName(this.declared, name, ([setting]) => setting)?.[1];
    const cell = value === null ? undefined : declared?.(value);
    return this.masker.mask(mask, typeof cell === "string" ? cell : value, this.clearType(name, sent));
  }

  private clearType(name: string, sent: Shape | undefined): SourceType | undefined {
    return typeOf(this.route.columns.expressionOf(name) ?? { kind: "column", name }, sent);
  }
}
