import type { Change, Ddl } from "../../../model/change.js";
import { hideDefaults } from "../../../model/ddl/hide-defaults.js";
import type { DdlEffect } from "../../../model/ddl/parse-ddl.js";
import { DROPS_TABLE, RENAMES_TABLE } from "../../../model/ddl/parsed-ddl.js";
import { type ReadDdl, readDdl } from "../../../model/ddl/read-ddl.js";
import { effectsText } from "../../../model/ddl/staged-effects.js";
import { sha256 } from "../../../model/digest.js";
import { StagemergeError } from "../../../model/errors.js";
import { isGone } from "../../../model/lineage.js";
import { BY_STREAM, type SourceState, type TableHead } from "../../../model/manifest.js";
import { type StagedDdl, whereIs } from "../../../model/staged-change.js";
import type { Store } from "../../../model/store.js";
import { formatSourceTable } from "../../../model/table-name.js";
import { decideDdl } from "../../../settings/ddl-policy.js";
import type { MaskDefault } from "../../../settings/map/column-choice.js";
import { findLeak } from "../../../settings/map/exclusion-guard.js";
import { isScaffolding } from "../../../settings/map/shadow-table.js";
import { hiddenNames } from "../../../settings/map/shaping.js";
import type { Route } from "../../../settings/map/table-map.js";
import type { Settings } from "../../../settings/settings.js";
import { type RoutedChange, routeRowChange } from "../routed-change.js";
import { type DdlReport, isSkipped, wasReported } from "./ddl-reports.js";
import type { DdlSubject } from "./ddl-subjects.js";
import { followDrop } from "./dropped-table.js";

/** What becomes of a DDL or a truncate: the changes to stage, what to report, and whether the run ends. */
export interface Verdict {
  changes: RoutedChange[];
  report?: DdlReport;
  stops?: boolean;
  abort?: StagemergeError;
  /** Set if the DDL is to be applied. It `recreates` a table if another has had its name. */
  applies?: { recreates: boolean };
}

export interface DdlContext {
  place: string;
  route: Route;
  settings: Settings;
  store: Store;
  maskDefault: MaskDefault;
  /** In a combined table, the state of the statement's shard. */
  head: (SourceState & Pick<TableHead, "lineage">) | undefined;
}

export function judgeTruncate(change: Change, { place, route, settings }: DdlContext): Verdict {
  // The initial load of a table without a key begins with a truncate of its own.
  if (change.placement || appliesTruncates(route, settings)) return { changes: [routeRowChange(change, place, route)] };
  const statement = `TRUNCATE TABLE ${formatSourceTable(change.table)}`;
  const rule = settings.replicat ? "truncates: ignore, as without GETTRUNCATES" : "truncates: ignore";
  return {
    changes: [],
    report: { ...identify(change, statement, place), action: "report", rule, needsNoReview: true },
  };
}

/** Decides what is staged of a DDL. `wasApplied` says that another loader applied it before the cut-over. */
export async function judgeDdl(change: DdlSubject, context: DdlContext, wasApplied: boolean): Promise<Verdict> {
  const { place, route, settings, store, head } = context;
  const parsed = readDdl(change.ddl);
  const statement = shownText(parsed.text, change.ddl, route);
  const identity = { ...identify(change, parsed.text, place, route.rule.combine), statement };
  const { dropped, empties } = followDrop(head, change, parsed);
  // This is staged only for landed files and shards, which no migration is followed in.
  const emptying =
    empties && !wasApplied ? judgeTruncate({ ...change, operation: "truncate", shape: undefined }, context) : undefined;
  const stage = (effects: DdlEffect[], unsupported?: string): RoutedChange[] => {
    const stated = statedFor(parsed, route);
    const isWhole = stated.length > 0 && (change.ddl.columns !== undefined || parsed.creates !== undefined);
    // Even where its statement is not applied, a DDL may name the key, state types or drop the table.
    const informs = change.shape?.keys?.length || stated.length > 0 || (head && dropped !== head.dropped);
    if (effects.length === 0 && !unsupported && !informs) return emptying?.changes ?? [];
    // A combined table has the rows and the columns of its other shards.
    const isAlone = !route.rule.combine;
    const ddl: StagedDdl = {
      ...stagedDdl(identity.id, change.ddl, { ...parsed, effects, unsupported }, route, context.maskDefault),
      describes: parsed.describes && !change.snapshot && effects.length > 0,
      createsEmpty:
        (isAlone && parsed.creates !== undefined && !change.snapshot && !wasApplied && effects.length > 0) || undefined,
      recreates: isAlone && emptying?.changes.length ? true : undefined,
      endsTable: change.fate === "gone" || undefined,
    };
    const staged = {
      ...routeRowChange(change, place, route),
      ddl,
      headUpdate: { dropped, ...(isWhole && { described: BY_STREAM }) },
    };
    return [...(emptying?.changes ?? []), staged];
  };

  // Debezium describes the tables of a snapshot with DROP and CREATE statements that never ran.
  if (change.snapshot && !wasApplied) return { changes: stage(onlyColumns(parsed)) };

  const leak = findLeak(parsed, change.ddl.dialect, route);
  if (leak) {
    const report: DdlReport = { ...identity, action: "abort", rule: leak.setting };
    const abort = aborted(report, leak.remedy);
    return { changes: [], report, abort };
  }
  // A table that is created again is followed as a migration, which keeps the old rows, under every policy.
  const passed = (): Verdict =>
    empties && !wasApplied ? { changes: stage(parsed.effects), applies: { recreates: true } } : { changes: stage([]) };
  if (await isSkipped(store, identity.id)) return passed();
  if (wasApplied) return { changes: stage(onlyKeys(parsed.effects)) };

  const report: DdlReport = {
    ...identity,
    ...decideDdl(settings.ddl, { table: change.table, target: route.target, ...parsed }),
  };
  const isHarmless = parsed.effects.length + parsed.moves.length === 0 && !parsed.unsupported;
  const passedOver = isHarmless ? { ...report, needsNoReview: true } : report;
  switch (report.action) {
    case "abort": {
      const remedy = `Change the \`ddl\` policy, or skip this statement with \`stagemerge ddl skip ${report.id}\``;
      return { changes: [], report, abort: aborted(report, remedy) };
    }
    case "stop":
      return { ...passed(), report: passedOver, stops: !(await wasReported(store, report)) };
    case "ignore":
      return passed();
    case "report":
      return { ...passed(), report: passedOver };
  }
  if (parsed.effects.some(({ kind }) => kind === "truncate")) {
    return { report, ...judgeTruncate({ ...change, operation: "truncate" }, context) };
  }
  // A shard that is dropped or renamed is no part of its table any more.
  if (route.rule.combine && change.fate === "gone") {
    const removal = head ? judgeTruncate({ ...change, operation: "truncate", shape: undefined }, context).changes : [];
    for (const truncate of removal) truncate.headUpdate = { dropped: dropped && { ...dropped, isEmptied: true } };
    return { changes: [...stage([]), ...removal], report };
  }
  // Nobody misses a table that is gone already, or that a tool has only used for a schema change.
  const isNotMissed = (head && isGone(head)) || isScaffolding(change.table);
  if (parsed.unsupported === DROPS_TABLE && isNotMissed) return { changes: stage([]), report };
  // These changes are staged only where the migration cannot be followed.
  const unsupported = parsed.moves.length > 0 ? RENAMES_TABLE : parsed.unsupported;
  return { changes: stage(unsupported ? [] : parsed.effects, unsupported), report, applies: { recreates: empties } };
}

/** A DDL in the terms of its target. */
export function stagedDdl(id: string, ddl: Ddl, parsed: ReadDdl, route: Route, maskDefault?: MaskDefault): StagedDdl {
  const { dialect, fromDebezium } = ddl;
  const { operation, objectType, unsupported } = parsed;
  const statement = shownText(parsed.text, ddl, route);
  const effects = effectsText(route.columns.effects(parsed.effects, maskDefault));
  const stated = statedFor(parsed, route);
  return { id, statement, dialect, fromDebezium, operation, objectType, unsupported, stated, effects };
}

/** A statement as it may be stored and shown for a target. */
export function shownText(statement: string, { dialect }: Ddl, { rule }: Route): string {
  return hideDefaults(statement, dialect, hiddenNames(rule));
}

/** The types that a DDL states, under the columns' staged names. */
export function statedFor({ stated }: ReadDdl, { columns }: Route): ReadDdl["stated"] {
  return columns.named(stated);
}

export function describeReport({ action, statement, table, place, position, rule }: DdlReport): string {
  return `DDL on ${table} at ${whereIs({ place, position })}: ${action}, by ${rule}\n  ${statement}`;
}

export function appliesTruncates({ rule }: Route, settings: Pick<Settings, "truncates">): boolean {
  return (rule.truncates ?? settings.truncates) === "apply";
}

/** Starts a statement's report. Its id is the same whenever the statement is delivered again, and differs between shards. */
export function identify(
  change: Change,
  statement: string,
  place: string,
  isOfShard = false,
): Omit<DdlReport, "action" | "rule"> {
  const { table, time } = change;
  const position = change.position?.text;
  const database = isOfShard ? [table.container, change.position?.log.connector] : [];
  const id = sha256(
    JSON.stringify([table.schema, table.name, position ?? time ?? place, statement, ...database]),
  ).slice(0, 12);
  return { id, at: new Date().toISOString(), table: formatSourceTable(table), statement, place, position };
}

function onlyColumns({ operation, describes, effects }: ReadDdl): DdlEffect[] {
  if (!describes) return operation === "create" ? effects : [];
  return [{ kind: "create", columns: effects.flatMap((effect) => (effect.kind === "add" ? [effect.column] : [])) }];
}

function onlyKeys(effects: DdlEffect[]): DdlEffect[] {
  return effects.flatMap((effect) => (effect.kind === "create" && effect.keys ? [{ ...effect, columns: [] }] : []));
}

function aborted(report: DdlReport, remedy: string): StagemergeError {
  return new StagemergeError("input", describeReport(report), { fix: `${remedy}. Then run again.` });
}
