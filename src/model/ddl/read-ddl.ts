// Joins what a statement says with the list of columns that its source may send beside it, or in its place.
import type { Ddl, DescribedColumn, Dialect } from "../change.js";
import { quoted } from "../sql-template.js";
import { addColumn, modifyColumn, readColumnDefinition } from "./column-definition.js";
import { cursorOver } from "./cursor.js";
import { parseDdl } from "./parse-ddl.js";
import { type DdlEffect, type ParsedDdl, type StatedType, Unsupported } from "./parsed-ddl.js";
import { parseStatedType } from "./stated-type.js";

export interface ReadDdl extends ParsedDdl {
  /** The statement, or what is shown in its place. */
  text: string;
  /** There is no statement. `effects` has an `add` and a `modify` for each column, for the table to choose from. */
  describes?: boolean;
  /** How Debezium sends columns from here on, whether or not the statement is applied. */
  stated: [column: string, type: StatedType][];
}

export function readDdl({ statement, dialect, fromDebezium, columns, leavesNoKey, fill, doubt }: Ddl): ReadDdl {
  const parsed = statement === "" && columns ? description(columns, dialect) : parseDdl(statement, dialect);
  const stated = columns?.map(({ name, type }): [string, StatedType] => [name, parseStatedType(type, dialect)]);
  const read = { text: statement, ...parsed, stated: stated ?? (fromDebezium ? statedIn(parsed.effects) : []) };
  if (doubt !== undefined) return { ...read, text: `${statement} -- ${doubt}`, effects: [], unsupported: doubt };
  const effects = read.effects.map((effect) => {
    if (effect.kind === "constraint") return { ...effect, leavesNoKey };
    return effect.kind === "add" && fill !== undefined ? { ...effect, fill } : effect;
  });
  return { ...read, effects };
}

function statedIn(effects: DdlEffect[]): ReadDdl["stated"] {
  return effects
    .flatMap((effect) => (effect.kind === "create" ? effect.columns : "column" in effect ? [effect.column] : []))
    .flatMap(({ name, stated }): ReadDdl["stated"] => (stated ? [[name, stated]] : []));
}

function description(columns: DescribedColumn[], dialect: Dialect): Omit<ReadDdl, "stated"> {
  const text = `The table has the columns (${columns.map(({ name, type }) => `${name} ${type}`).join(", ")})`;
  const described = {
    text,
    operation: "alter",
    objectType: "table",
    renames: [],
    tables: [],
    moves: [],
    describes: true,
  };
  try {
    return { ...described, effects: columns.flatMap((column) => effectsOn(column, dialect)) };
  } catch (error) {
    if (error instanceof Unsupported) return { ...described, effects: [], unsupported: error.message };
    throw error;
  }
}

function effectsOn({ name, type, isRequired, fill }: DescribedColumn, dialect: Dialect): DdlEffect[] {
  const typed = `${quoted(name)} ${type}`;
  const [added] = addColumn(cursorOver(isRequired && fill ? `${typed} NOT NULL DEFAULT ${fill}` : typed, dialect));
  // Old rows have NULL, or a default that was given WITH VALUES, or one that has been dropped since.
  const isInDoubt = Boolean(isRequired) !== Boolean(fill);
  const risk = `it does not tell which value existing rows have in ${name}`;
  return [
    ...(added?.kind === "add" ? [isInDoubt ? { ...added, risk } : added] : []),
    ...modifyColumn(readColumnDefinition(cursorOver(typed, dialect))),
  ];
}
