import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { StagemergeError } from "../../../src/model/errors.js";
import { checkSettings } from "../../../src/settings/load-settings.js";
import { type Route, TableMap } from "../../../src/settings/map/table-map.js";
import type { Settings, SettingsInput } from "../../../src/settings/settings.js";
import { parseSourceTable } from "../../../src/sources/decode/table-names.js";
import { scratchFolder } from "../../support/scratch.js";

/** The settings that r.prm and r.properties give. */
export function read(
  parameters: string | Buffer,
  own: SettingsInput = {},
  properties?: string | Buffer,
): Promise<Settings> {
  const folder = scratchFolder();
  writeFileSync(join(folder, "r.prm"), parameters);
  if (properties !== undefined) writeFileSync(join(folder, "r.properties"), properties);
  return checkSettings({ replicat: "r.prm", ...own }, folder);
}

export function routeOf(settings: Settings, table: string): Route | undefined {
  return new TableMap(settings).route(parseSourceTable(table) ?? { schema: "", name: "" });
}

export function refusalOf(...input: Parameters<typeof read>): Promise<string> {
  return read(...input).then(
    () => "not refused",
    ({ message, fix }: StagemergeError) => `${message}\n${fix}`,
  );
}
