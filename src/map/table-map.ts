import { type MapRule, type Settings, settingsSchema } from "../config/settings.js";
import { foldTablePart } from "../core/names.js";
import type { SourceTable, TableName } from "../core/table-name.js";
import { ColumnChoice } from "./column-choice.js";
import { matchesTable } from "./table-pattern.js";

/** Where a source table goes, and how. */
export interface Route {
  target: TableName;
  rule: MapRule;
  columns: ColumnChoice;
}

const EVERY_TABLE = settingsSchema.shape.map.parse([{}]) as MapRule[];

export class TableMap {
  private readonly routes = new Map<string, Route | undefined>();
  private last: { table: SourceTable; route: Route | undefined } | undefined;

  constructor(private readonly settings: Pick<Settings, "map" | "catalog">) {}

  /** Undefined for a table that the map leaves out. */
  route(table: SourceTable): Route | undefined {
    if (table === this.last?.table) return this.last.route;
    const key = `${table.container}\0${table.schema}\0${table.name}`;
    if (!this.routes.has(key)) this.routes.set(key, this.findRoute(table));
    this.last = { table, route: this.routes.get(key) };
    return this.last.route;
  }

  private findRoute(table: SourceTable): Route | undefined {
    const rule = (this.settings.map ?? EVERY_TABLE).find(({ source }) => matchesTable(source, table));
    if (!rule || rule.skip) return undefined;
    const [name = "*", schema = "*", catalog = "*"] = rule.target.split(".").reverse();
    const fill = (part: string, whole: string): string => foldTablePart(part.replaceAll("*", () => whole));
    const target: TableName = `${fill(catalog, this.settings.catalog)}.${fill(schema, table.schema)}.${fill(name, table.name)}`;
    return { target, rule, columns: new ColumnChoice(rule) };
  }
}
