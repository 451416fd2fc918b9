import { type Image, parsedImage, type SentImage, type Shape } from "../../model/change.js";
import type { DdlEffect } from "../../model/ddl/parse-ddl.js";
import { StagemergeError } from "../../model/errors.js";
import { findByName } from "../../model/names.js";
import { stringifyExact } from "../../model/values/exact-json.js";
import { TextSlice } from "../../model/values/text-slice.js";
import type { MapRule } from "../settings.js";
import type { ColumnList } from "./source-columns.js";

export function excludedNames({ excludeColumns, excludeIfPresent }: MapRule): string[] {
  return [...excludeColumns, ...excludeIfPresent];
}

/** One table's `excludeColumns` and `renameColumns`, applied to everything before it is staged. */
export class ColumnChoice {
  /** The columns of the table or export that an initial load reads. Its rows lack the excluded ones. */
  lastRead: ColumnList | undefined;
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
  }

  /** Differs whenever `nameOf` could. */
  get signature(): string {
    return JSON.stringify([this.choices, [...this.twins]]);
  }

  /** A source column's staged name, or undefined if it is excluded. */
  nameOf(column: string): string | undefined {
    const choice = this.choiceFor(column);
    return choice && !this.twins.has(column) ? choice[1] : column;
  }

  /** The JSON text of an image as it is staged. */
  imageText(image: SentImage): TextSlice {
    if (image instanceof TextSlice && this.choices.length === 0) return image;
    return TextSlice.ofJson(stringifyExact(this.image(parsedImage(image))));
  }

  image(image: Image): Image {
    if (this.choices.length === 0) return image;
    const entries = Object.entries(image);
    for (const [column] of entries) {
      const setting = this.choiceFor(column)?.[0] ?? column;
      if (setting !== column && Object.hasOwn(image, setting)) this.twins.add(column);
    }
    const kept = this.named(entries);
    const chosen = Object.fromEntries(kept);
    if (Object.keys(chosen).length === kept.length) return chosen;
    const [twice] = kept.find(([name], index) => kept.findIndex(([other]) => other === name) < index) ?? [];
    throw new StagemergeError("config", `Two columns would both be called ${twice}`, {
      fix: "Choose another name in `renameColumns`, or rename the other column too.",
    });
  }

  shape(shape: Shape): Shape {
    if (this.choices.length === 0) return shape;
    const chosen = this.shapes.get(shape) ?? {
      keys: shape.keys && this.keys(shape.keys),
      types: shape.types && this.named(shape.types),
    };
    this.shapes.set(shape, chosen);
    return chosen;
  }

  /** An excluded key column keeps its name, so that the table is held for lack of it instead of losing rows. */
  keys(keys: string[]): string[] {
    return keys.map((key) => this.nameOf(key) ?? key);
  }

  effects(effects: DdlEffect[]): DdlEffect[] {
    return effects.flatMap((effect): DdlEffect[] => {
      switch (effect.kind) {
        case "create": {
          const columns = effect.columns.flatMap((column) => this.renamed(column));
          return [{ ...effect, columns, keys: effect.keys && this.keys(effect.keys) }];
        }
        case "add":
        case "modify":
          return this.renamed(effect.column).map((column) => ({ ...effect, column }));
        case "drop":
          return this.renamed(effect);
        case "rename": {
          const [from, to] = [this.nameOf(effect.from), this.nameOf(effect.to)];
          if (from === undefined || from === to) return [];
          return [to === undefined ? { kind: "drop", name: from } : { ...effect, from, to }];
        }
        default:
          return [effect];
      }
    });
  }

  private choiceFor(column: string): [setting: string, name: string | undefined] | undefined {
    return findByName(this.choices, column, ([setting]) => setting);
  }

  /** Gives a column its staged name. The list is empty if the column is excluded. */
  private renamed<T extends { name: string }>(column: T): T[] {
    const name = this.nameOf(column.name);
    return name === undefined ? [] : [{ ...column, name }];
  }

  /** Gives the entries their columns' staged names, and leaves out those of excluded columns. */
  named<T>(entries: [string, T][]): [string, T][] {
    return entries.flatMap(([column, value]): [string, T][] => {
      const name = this.nameOf(column);
      return name === undefined ? [] : [[name, value]];
    });
  }
}
