// Completes a fix that names a setting: says where the setting goes in these settings, and that workers need a restart.
import { parseDocument } from "yaml";
import type { SourceTable } from "../model/table-name.js";
import { entryLines, inline, type Written } from "./map/entry-text.js";
import { isForOneTable, matchesTable } from "./map/table-pattern.js";
import { type MapRule, type Settings, settingsSchema } from "./settings.js";

const RESTART = "Restart a running worker after you change the settings.";

const ENTRY_SETTINGS = "keys|types|mode|engine|target|landing|excludeColumns|excludeIfPresent|renameColumns";
const NAMES_ENTRY = new RegExp(`\`(map|${ENTRY_SETTINGS})[\`:]`);
const NAMES_SETTING = new RegExp(`\`(${Object.keys(settingsSchema.shape).join("|")}|${ENTRY_SETTINGS})[\`:.]`);
const EXAMPLE = new RegExp(`\`((?:${ENTRY_SETTINGS}): [^\`]+)\``);

const EVERY_OTHER_TABLE = '  - source: "*.*"';

/**
 * `table` is the source table that the fix is about and `rule` its entry, if those are known. The fix's first example, such as `keys: [ID]` in
 * backticks, goes into the entry that is printed. A fix that has been completed before is returned as it is.
 */
export function withSettingsAdvice(fix: string, settings: Settings, table?: SourceTable, rule?: MapRule): string {
  if (!NAMES_SETTING.test(fix) || fix.includes(RESTART)) return fix;
  const entry = NAMES_ENTRY.test(fix) && (table ? entryFor(table, fix, settings, rule) : rulesOfEntries(fix, settings));
  return entry ? `${fix} ${RESTART} ${entry}` : `${fix} ${RESTART}`;
}

/** The same for the fix of a copy, where a name in backticks is a setting of its entry in `copies`, unless `map` is named. */
export function withCopyAdvice(fix: string, settings: Settings): string {
  if (fix.includes("`map`")) return withSettingsAdvice(fix, settings);
  return /`[a-z][a-zA-Z]*[`:.]/.test(fix) && !fix.includes(RESTART) ? `${fix} ${RESTART}` : fix;
}

/** Undefined if the table has an entry of its own, which the user only has to change. */
function entryFor(
  table: SourceTable,
  fix: string,
  { map, replicat, writtenMap = map }: Settings,
  own?: MapRule,
): string | undefined {
  // An entry for the one table, put first, would take it from its other targets, or part it from the other sources.
  const first = map?.find(({ source }) => matchesTable(source, table));
  if (first?.continue || first?.combine)
    return `Change the entry with \`source: ${inline((own ?? first).source)}\` and \`target: ${inline((own ?? first).target)}\`.`;
  const isLeftOut = map !== undefined && (!first || first.skip);
  const written = writtenMap?.find(({ source }) => matchesTable(source, table));
  if (written && isForOneTable(written.source)) return undefined;
  if (replicat && isLeftOut && !written) return `A MAP in ${replicat} must take the table, and no MAPEXCLUDE.`;

  const change = exampleIn(fix);
  const lines = entryLines(table, { ...written, skip: false }, change);
  const [setting] = Object.keys(change);
  const purpose = setting ? `To set \`${setting}\` for this table` : "To give this table an entry to change";
  if (writtenMap?.length) return [`${purpose}, put this first in \`map\`:`, ...lines].join("\n");
  // With a Replicat, its MAPs go on choosing the tables.
  if (replicat) return [`${purpose}, add this to the settings:`, "map:", ...lines].join("\n");
  const lead = `${purpose}, add this to the settings, whose last entry keeps the other tables going:`;
  return [lead, "map:", ...lines, EVERY_OTHER_TABLE].join("\n");
}

/** What a user must know to write a new entry without harm, where the table is not known. */
function rulesOfEntries(fix: string, { map, writtenMap = map }: Settings): string | undefined {
  if (!map) return `A new \`map\` leaves out the tables that it does not name, so end it with:\n${EVERY_OTHER_TABLE}`;
  if (!fix.includes("`map`") || writtenMap?.every(({ source }) => isForOneTable(source))) return undefined;
  return "Only the first entry that matches a table counts, so put a new one first, and repeat in it the settings of the entry that it had, such as its exclusions.";
}

function exampleIn(fix: string): Written {
  const [, example = "{}"] = EXAMPLE.exec(fix) ?? [];
  const document = parseDocument(example, { schema: "failsafe" });
  return document.errors.length > 0 ? {} : document.toJS();
}
