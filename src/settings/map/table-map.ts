import { foldTablePart, targetPart } from "../../model/names.js";
import type { SourceTable, TableName } from "../../model/table-name.js";
import { DEFAULT_MAP_RULE, type MapRule, type Settings } from "../settings.js";
import { ColumnChoice, excludedNames } from "./column-choice.js";
import { keptFrom } from "./kept-table.js";
import { originalsOf } from "./shadow-table.js";
import { matchesTable, sameInAnyCase } from "./table-pattern.js";

/** A source table's target, with the rule of `map` that applies to it. */
export interface Route {
  target: TableName;
  rule: MapRule;
  columns: ColumnChoice;
  /** Set for a shadow table: the route of its original, whose exclusions it shares. */
  original?: Route;
}

/** Applies the `map` setting: finds each source table's route, and remembers it. */
export class TableMap {
  private readonly routes = new Map<string, Route | undefined>();
  private readonly byIdentity = new WeakMap<SourceTable, { route: Route | undefined }>();

  /** `sourceOf` returns the source table that the stage has for a target. */
  constructor(
    private readonly settings: Pick<Settings, "map" | "catalog">,
    private readonly sourceOf: (target: TableName) => SourceTable | undefined = () => undefined,
  ) {}

  /** Undefined for a table that the map leaves out. */
  route(table: SourceTable): Route | undefined {
    const known = this.byIdentity.get(table);
    if (known) return known.route;
    const key = `${table.container}\0${table.schema}\0${table.name}`;
    if (!this.routes.has(key)) this.routes.set(key, this.findRoute(table));
    const route = this.routes.get(key);
    this.byIdentity.set(table, { route });
    return route;
  }

  /** The entry that leads to a target. Without `source`, it looks among the routes that have been found so far. */
  ruleOf(target: TableName, source: SourceTable | undefined): MapRule | undefined {
    const routes = source ? [this.route(source)] : [...this.routes.values()];
    return routes.find((route) => route?.target === target)?.rule;
  }

  /** The route of the table that `table` is a shadow copy of, if that original has exclusions. */
  originalOf(table: SourceTable): Route | undefined {
    const routes = originalsOf(table).map((original) => this.route(original));
    return routes.find((route) => route && excludedNames(route.rule).length > 0);
  }

  private findRoute(table: SourceTable): Route | undefined {
    const kept = keptFrom(table);
    const former = kept && this.route(kept.table);
    if (former) return { ...former, target: `${former.target}${kept.suffix}`, columns: new ColumnChoice(former.rule) };
    const rule = (this.settings.map ?? [DEFAULT_MAP_RULE]).find(({ source }) => matchesTable(source, table));
    if (!rule || rule.skip) return undefined;
    // Earlier versions only folded a name. A table that got its target from them keeps it.
    const folded = this.targetOf(rule, table, foldTablePart);
    const owner = this.sourceOf(folded);
    const target = owner && sameInAnyCase(owner, table) ? folded : this.targetOf(rule, table, targetPart);
    const original = this.originalOf(table);
    const inherited = original ? excludedNames(original.rule) : [];
    const own = original ? { ...rule, excludeIfPresent: [...rule.excludeIfPresent, ...inherited] } : rule;
    return { target, rule: own, columns: new ColumnChoice(own), original };
  }

  private targetOf({ target }: MapRule, table: SourceTable, spell: (name: string) => string): TableName {
    const [name = "*", schema = "*", catalog = "*"] = target.split(".").reverse();
    const fill = (part: string, whole: string): string => part.replaceAll("*", () => whole);
    return `${foldTablePart(fill(catalog, this.settings.catalog))}.${spell(fill(schema, table.schema))}.${spell(fill(name, table.name))}`;
  }
}
