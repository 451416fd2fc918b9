import { StagemergeError } from "../../model/errors.js";
import { commonPattern, isForOneTable, patternsOverlap } from "../map/table-pattern.js";
import { DEFAULT_MAP_RULE, type MapRule, type Settings } from "../settings.js";
import type { Mapping } from "./map-statement.js";
import type { ParameterFile } from "./parameter-file.js";

/** A rule of the user's `map`, with only the settings that were written. */
export type Addition = Partial<MapRule> & Pick<MapRule, "source">;

/** Builds `map` from the file's MAPs, which choose the tables. The user's first rule for a table overrides its MAP. */
export function mapRulesOf(file: ParameterFile, additions: Addition[], { catalog }: Settings): MapRule[] {
  // A MAP that names its table beats a wildcard, wherever it stands.
  const mappings = file.mappings.toSorted(
    (a, b) => Number(isForOneTable(b.rule.source)) - Number(isForOneTable(a.rule.source)),
  );
  for (const [index, mapping] of mappings.entries())
    for (const other of mappings.slice(index + 1)) refuseTwoTargets(mapping, other, catalog);
  const stray = additions.find(({ source }) => !mappings.some(({ rule }) => patternsOverlap(source, rule.source)));
  if (stray) {
    throw new StagemergeError("config", `\`map\` has a rule for ${stray.source}, which no MAP of the Replicat takes`, {
      fix: "Correct its `source`, or add a MAP for it to the parameter file.",
    });
  }
  return [
    ...file.exclusions.map((source) => ({ ...DEFAULT_MAP_RULE, source, skip: true })),
    ...mappings.flatMap((mapping) => [
      ...additions.flatMap((addition) => overlay(mapping, addition)),
      { ...DEFAULT_MAP_RULE, ...mapping.rule },
    ]),
  ];
}

function overlay({ place, rule }: Mapping, addition: Addition): MapRule[] {
  if (!patternsOverlap(rule.source, addition.source)) return [];
  const source = commonPattern(rule.source, addition.source);
  const renameColumns = { ...rule.renameColumns, ...addition.renameColumns };
  if (source) return [{ ...DEFAULT_MAP_RULE, ...rule, ...addition, source, renameColumns }];
  const message = `${place}: ${rule.source} overlaps only in part with ${addition.source} in \`map\``;
  throw new StagemergeError("config", message, { fix: "In `map`, name the tables, or use the MAP's own wildcard." });
}

/** Refuses two MAPs that send one table to two targets, which a Replicat would both write. */
function refuseTwoTargets(first: Mapping, second: Mapping, catalog: string): void {
  if (!patternsOverlap(first.rule.source, second.rule.source)) return;
  const source = commonPattern(first.rule.source, second.rule.source) ?? "*.*";
  const [name = "*", schema = "*"] = source.split(".").reverse();
  const targetOf = ({ rule }: Mapping): string => {
    const parts = ["*", ...rule.target.split(".")].slice(-3);
    return [catalog, schema, name]
      .map((whole, index) => parts[index]?.replaceAll("*", () => whole))
      .join(".")
      .toLowerCase();
  };
  if (targetOf(first) === targetOf(second)) return;
  const message = `${second.place}: this MAP and the one at ${first.place} send ${source} to two targets`;
  const fix = "A table can have one target. Keep one MAP, and give exceptions their `target` in `map`.";
  throw new StagemergeError("config", message, { fix });
}
