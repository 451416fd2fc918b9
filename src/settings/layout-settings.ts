import { z } from "zod";
import { CHANGE_FEED, isOn } from "../model/layout.js";
import { MODES, type Mode } from "../model/modes.js";
import { listOf, text } from "./fields.js";

/** The properties that no engine may be given, each with the reason. */
const REFUSED_PROPERTIES: [RegExp, string][] = [
  [/^delta\.appendOnly$/i, "it forbids the updates and deletes of a merge"],
  [/^delta\.constraints\./i, "Delta takes a constraint only by ALTER TABLE ADD CONSTRAINT"],
  [/^(delta\.columnMapping\.maxColumnId|clusteringColumns)$/i, "Delta sets it itself"],
  [/^(comment|external|location|owner|path|provider|option\..*)$/i, "Spark reserves that name"],
  [/^stagemerge\./i, "stagemerge reserves that name"],
];

const propertyValue = z.union([z.string(), z.int(), z.boolean()], "expected a text, a whole number, true or false");

/** The settings of a `map` entry that say how its table is laid out. Where one is not set, the table keeps what it has. */
export const layoutFields = {
  partitionBy: listOf(text).optional(),
  clusterByKey: z.boolean().optional(),
  changeFeed: z.boolean().optional(),
  tableProperties: z.record(text, propertyValue.transform(String)).optional(),
};

export type LayoutSettings = z.output<z.ZodObject<typeof layoutFields>>;

/** Refuses what Delta would refuse whatever the table's columns are. */
export function checkLayout(rule: LayoutSettings & { mode: Mode; landing?: string }, context: z.RefinementCtx): void {
  const refuse = (message: string, ...path: string[]): void => context.addIssue({ code: "custom", message, path });
  const { partitionBy = [], clusterByKey, changeFeed, tableProperties = {} } = rule;
  for (const name of Object.keys(layoutFields) as (keyof LayoutSettings)[]) {
    if (rule.landing !== undefined && rule[name] !== undefined)
      refuse("`landing` writes plain files, not a Delta table. Take out one of the two", name);
  }
  if (clusterByKey && partitionBy.length > 0)
    refuse("Delta cannot cluster a partitioned table. Take out this or `partitionBy`", "clusterByKey");
  if (clusterByKey && !MODES[rule.mode].keyed)
    refuse(`a table with \`mode: ${rule.mode}\` has no key. Use \`partitionBy\``, "clusterByKey");
  if (new Set(partitionBy).size < partitionBy.length) refuse("expected each column once", "partitionBy");
  for (const [name, value] of Object.entries(tableProperties)) {
    const [, reason] = REFUSED_PROPERTIES.find(([pattern]) => pattern.test(name)) ?? [];
    if (reason) refuse(`take this out, since ${reason}`, "tableProperties", name);
    if (name.toLowerCase() === CHANGE_FEED.toLowerCase() && changeFeed !== undefined && isOn(value) !== changeFeed)
      refuse("it contradicts `changeFeed`. Take out one of the two", "tableProperties", name);
  }
}
