import { type Image, parsedImage, type SentImage, type Shape } from "../../model/change.js";
import type { DdlEffect } from "../../model/ddl/parse-ddl.js";
import type { DdlColumn, StatedType } from "../../model/ddl/parsed-ddl.js";
import { StagemergeError } from "../../model/errors.js";
import { mayLeaveOut, readsChange, typeOf } from "../../model/expression/evaluate.js";
import type { Expression } from "../../model/expression/expression.js";
import { findByName } from "../../model/names.js";
import type { DeclaredType } from "../../model/types/declared-type.js";
import { stringifyExact } from "../../model/values/exact-json.js";
import { TextSlice } from "../../model/values/text-slice.js";
import type { Value } from "../../model/values/value.js";
import type { MapRule } from "../settings.js";
import { excludedNames, inputNames, type Mask, masksOf, shapesRows } from "./shaping.js";
import { type ColumnList, hasName } from "./source-columns.js";

export type MaskDefault = (column: DdlColumn, fill: Value) => Value;

/** Which of one table's columns are staged, and under which names and types. It is applied to everything that is staged. */
export class ColumnChoice {
  /** The columns of the table or export that an initial load reads. Its rows lack the excluded ones. */
  lastRead: ColumnList | undefined;
  /** Their types at the source, where the load's rows are shaped. */
  lastTypes: Shape["types"];
  /** Whether the rows are filtered, computed or masked. See `RowShaper`. */
  readonly shapesRows: boolean;
  /** The source columns that expressions read. */
  readonly inputs: string[];
  private readonly masks: [setting: string, mask: Mask][];
  private readonly computed: [name: string, expression: Expression][];
  private readonly types: [setting: string, type: DeclaredType][];
  private readonly only: string[] | undefined;
  private readonly keepsAll: boolean;
  /** Each column that the settings name, with its new name, or with undefined if it is excluded. */
  private readonly choices: [setting: string, name: string | undefined][];
  private readonly shapes = new WeakMap<Shape, Shape>();
  /** The columns that a record has had beside one that a setting names, and that differ from it only in letter case. */
  private readonly twins = new Set<string>();

  constructor(rule: MapRule) {
    this.choices = [
      ...excludedNames(rule).map((name): [string, undefined] => [name, undefined]),
      ...Object.entries(rule.renameColumns),
    ];
    this.shapesRows = shapesRows(rule);
    this.inputs = inputNames(rule);
    this.types = Object.entries(rule.types);
    this.masks = masksOf(rule);
    this.computed = Object.entries(rule.addColumns);
    this.only = rule.onlyColumns && [...rule.onlyColumns, ...Object.keys(rule.addColumns)];
    this.keepsAll = this.choices.length === 0 && !this.only;
  }

  /** Differs whenever `nameOf` could. */
  get signature(): string {
    return JSON.stringify([this.choices, [...this.twins], ...(this.only ? [this.only] : [])]);
  }

  /** A source column's staged name, or undefined if it is excluded. */
  nameOf(column: string): string | undefined {
    if (this.only && !hasName(this.only, column)) return undefined;
    const choice = this.choiceFor(column);
    return choice && !this.twins.has(column) ? choice[1] : column;
  }

  /** Whether a name in an earlier batch is one that would be staged today. */
  isStaged(name: string): boolean {
    const isNewName = ([from, to]: [string, string | undefined]): boolean => to === name && this.nameOf(from) === name;
    return this.nameOf(name) !== undefined || (this.only !== undefined && this.choices.some(isNewName));
  }

  /** The table's `types`, by staged name. Those of masked columns are of the values before they are masked. */
  declaredTypes(): [string, DeclaredType][] {
    return this.types.flatMap(([name, type]) => (this.maskOf(name) ? [] : [[this.nameOf(name) ?? name, type]]));
  }

  maskOf(column: string): Mask | undefined {
    return findByName(this.masks, column, ([setting]) => setting)?.[1];
  }

  /** The expression that gives a column its values, if the source does not. */
  expressionOf(column: string): Expression | undefined {
    return findByName(this.computed, column, ([name]) => name)?.[1];
  }

  /** Whether a column is computed from more than the row, as from the operation. */
  dependsOnChange(column: string): boolean {
    const expression = this.expressionOf(column);
    return expression !== undefined && (readsChange(expression) || mayLeaveOut(expression));
  }

  /** Whether the settings name a column to keep its values out. One that `onlyColumns` leaves out cannot get in by a rename. */
  hides(column: string): boolean {
    const choice = this.choiceFor(column);
    return (choice !== undefined && !choice[1] && !this.twins.has(column)) || this.maskOf(column) !== undefined;
  }

  /** Whether a source column's values are needed, to be staged or by an expression. */
  isRead(column: string): boolean {
    return (this.nameOf(column) !== undefined && !this.expressionOf(column)) || hasName(this.inputs, column);
  }

  /** Whether a column is staged with the values that the source sent. */
  isPlain(column: string): boolean {
    return this.nameOf(column) !== undefined && !this.maskOf(column) && !this.expressionOf(column);
  }

  /** The JSON text of an image as it is staged. */
  imageText(image: SentImage): TextSlice {
    if (image instanceof TextSlice && this.keepsAll) return image;
    return TextSlice.ofJson(stringifyExact(this.image(parsedImage(image))));
  }

  image(image: Image): Image {
    if (this.keepsAll) return image;
    const entries = Object.entries(image);
    for (const [column] of entries) {
      const setting = this.choiceFor(column)?.[0] ?? column;
      if (setting !== column && Object.hasOwn(image, setting)) this.twins.add(column);
    }
    const kept = this.renamedEntries(entries);
    const chosen = Object.fromEntries(kept);
    if (Object.keys(chosen).length === kept.length) return chosen;
    const [twice] = kept.find(([name], index) => kept.findIndex(([other]) => other === name) < index) ?? [];
    throw new StagemergeError("config", `Two columns would both be called ${twice}`, {
      fix: "Choose another name in `renameColumns`, or rename the other column too.",
    });
  }

  shape(shape: Shape): Shape {
    if (this.keepsAll) return shape;
    const chosen = this.shapes.get(shape) ?? {
      keys: shape.keys && this.keys(shape.keys),
      types: shape.types && this.renamedEntries(shape.types),
    };
    this.shapes.set(shape, chosen);
    return chosen;
  }

  /** An excluded key column keeps its name, so that the table is held for lack of it instead of losing rows. */
  keys(keys: string[]): string[] {
    return keys.map((key) => this.nameOf(key) ?? key);
  }

  effects(effects: DdlEffect[], maskDefault?: MaskDefault): DdlEffect[] {
    return effects.flatMap((effect): DdlEffect[] => {
      switch (effect.kind) {
        case "create": {
          const columns = effect.columns.flatMap((column) => this.renamed(column));
          return [{ ...effect, columns, keys: effect.keys && this.keys(effect.keys) }];
        }
        case "add":
          return this.added(effect, maskDefault);
        case "modify":
          return this.renamed(effect.column).map((column) => ({ ...effect, column }));
        case "drop":
          return this.expressionOf(effect.name) ? [] : this.renamed(effect).map(({ name }) => ({ ...effect, name }));
        case "rename":
          return this.afterRename(effect);
        default:
          return [effect];
      }
    });
  }

  /** The types that a DDL states, under the columns' staged names. A mask or a calculation ends the source's encoding. */
  named(stated: [string, StatedType][]): [string, StatedType][] {
    const copies = this.computed.flatMap(([name, expression]): [string, StatedType][] => {
      const original = expression.kind === "column" && findByName(stated, expression.name, ([other]) => other);
      return original ? [[name, original[1]]] : [];
    });
    const own = stated.filter(([name]) => !this.expressionOf(name));
    return this.renamedEntries([...own, ...copies].filter(([name]) => !this.maskOf(name)));
  }

  /** The default that the source gives to its rows can be masked, but not calculated with. */
  private added(effect: DdlEffect & { kind: "add" }, maskDefault?: MaskDefault): DdlEffect[] {
    const { name } = effect.column;
    const isOnlyMasked = this.maskOf(name) && !this.expressionOf(name) && !hasName(this.inputs, name);
    if (isOnlyMasked && maskDefault && effect.fill != null) {
      const fill = maskDefault(effect.column, effect.fill);
      return this.renamed(effect.column).map((column) => ({ ...effect, fill, column }));
    }
    const isShaped = !this.isPlain(name) || hasName(this.inputs, name);
    const risk = `the rows have its default in ${name}, which the \`map\` entry masks or reads`;
    const fill = isShaped && (effect.fill ?? null) !== null ? { fill: undefined, risk } : {};
    return this.renamed(effect.column).map((column) => ({ ...effect, ...fill, column }));
  }

  private afterRename(effect: DdlEffect & { kind: "rename" }): DdlEffect[] {
    const [from, to] = [this.nameOf(effect.from), this.nameOf(effect.to)];
    if (from === to) return [];
    const leaving: DdlEffect[] = from === undefined ? [] : [{ kind: "drop", name: from }];
    if (to === undefined) return leaving;
    if (from !== undefined && this.maskOf(effect.from) === this.maskOf(effect.to)) return [{ ...effect, from, to }];
    const risk = `the table lacks the values that ${effect.to} had as ${effect.from}`;
    return [...leaving, ...this.added({ kind: "add", column: { name: effect.to }, risk })];
  }

  private choiceFor(column: string): [setting: string, name: string | undefined] | undefined {
    return findByName(this.choices, column, ([setting]) => setting);
  }

  /** Gives a column its staged name and type. The list is empty if the column is excluded. */
  private renamed(column: DdlColumn): DdlColumn[] {
    const name = this.nameOf(column.name);
    if (name === undefined) return [];
    if (this.maskOf(column.name)) return [{ name, type: "string", declaredAs: column.declaredAs }];
    const expression = this.expressionOf(column.name);
    return [expression ? { name, type: typeOf(expression) } : { ...column, name }];
  }

  /** Gives the entries their columns' staged names, and leaves out those of excluded columns. */
  private renamedEntries<T>(entries: [string, T][]): [string, T][] {
    return entries.flatMap(([column, value]): [string, T][] => {
      const name = this.nameOf(column);
      return name === undefined ? [] : [[name, value]];
    });
  }
}
