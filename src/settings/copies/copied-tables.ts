import type { CopyName } from "../../model/copy.js";
import { partsOf, type TableName } from "../../model/table-name.js";
import { matchesTarget } from "../map/table-pattern.js";
import type { Settings } from "../settings.js";
import { type CopySettings, copyLabel } from "./copy-settings.js";

/** Where one Delta table is copied to. */
export interface CopiedTable {
  table: TableName;
  settings: CopySettings;
  /** The database, as `copyLabel` names it. */
  database: string;
  name: CopyName;
  /** The copy as messages name it: `public.orders in postgresql://host/db`. */
  place: string;
}

/** The copies that the settings give a table. Where several entries name one place, the first counts. */
export function copiesOfTable({ copies }: Pick<Settings, "copies">, table: TableName): CopiedTable[] {
  const [, ownSchema, ownName] = partsOf(table);
  return copies
    .filter(({ tables }) => tables.some((pattern) => matchesTarget(pattern, table)))
    .map((settings) => {
      const [schema = "", target = ""] = settings.target.split(".");
      const name = { schema: schema.replaceAll("*", ownSchema), table: target.replaceAll("*", ownName) };
      const database = copyLabel(settings);
      return { table, settings, database, name, place: `${name.schema}.${name.table} in ${database}` };
    })
    .filter(({ place }, index, all) => all.findIndex((other) => other.place === place) === index);
}
