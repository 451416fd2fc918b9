import type { Settings } from "../config/settings.js";
import type { Change, Dialect } from "../core/change.js";
import { sha256 } from "../core/digest.js";
import { StagemergeError } from "../core/errors.js";
import { stringifyExact } from "../core/exact-json.js";
import { findByName } from "../core/names.js";
import { LOWEST_RANK } from "../core/rank.js";
import { formatSourceTable } from "../core/table-name.js";
import type { Value } from "../core/value.js";
import { type DdlEffect, type ParsedDdl, parseDdl } from "../ddl/parse-ddl.js";
import { decideDdl } from "../ddl/policy.js";
import { excludedNames } from "../map/column-choice.js";
import type { Route } from "../map/table-map.js";
import type { Store } from "../store/store.js";
import type { Arrival } from "./arrival.js";
import { type DdlReport, isSkipped, wasReported } from "./ddl-reports.js";
import { whereIs } from "./staged-change.js";

/** What becomes of a DDL or a truncate. */
export interface Verdict {
  arrivals: Arrival[];
  report?: DdlReport;
  stops?: boolean;
  abort?: StagemergeError;
}

type Ddl = NonNullable<Change["ddl"]>;

export function rowArrival(change: Change, place: string, route: Route): Arrival {
  const { position } = change;
  const { columns } = route;
  return {
    route,
    source: change.table,
    sourcePosition: position,
    placement: change.placement,
    initialSnapshot: change.initialSnapshot,
    laterTime: change.laterTime,
    batch: 0,
    index: 0,
    rank: LOWEST_RANK,
    unranked: true,
    operation: change.operation,
    position: position?.text,
    ordinal: undefined,
    unique: position?.unique === true,
    continues: false,
    sentAt: change.sentAt,
    rewoundAt: undefined,
    opaque: position !== undefined && position.order === undefined,
    snapshot: change.snapshot === true,
    half: change.splitsKeyChanges === true && position !== undefined,
    time: change.time,
    xid: change.xid,
    commitNumber: change.commitNumber,
    place,
    before: change.before && columns.imageText(change.before),
    after: change.after && columns.imageText(change.after),
    shape: change.shape && columns.shape(change.shape),
    ddl: undefined,
  };
}

export function judgeTruncate(change: Change, place: string, route: Route, settings: Settings): Verdict {
  if (appliesTruncates(route, settings)) return { arrivals: [rowArrival(change, place, route)] };
  const statement = `TRUNCATE TABLE ${formatSourceTable(change.table)}`;
  const rule = settings.replicat ? "truncates: ignore, as without GETTRUNCATES" : "truncates: ignore";
  return { arrivals: [], report: { ...identify(change, statement, place), action: "report", rule } };
}

export async function judgeDdl(
  change: Change & { ddl: Ddl },
  place: string,
  route: Route,
  settings: Settings,
  store: Store,
  { wasApplied }: { wasApplied: boolean },
): Promise<Verdict> {
  const parsed = parseDdl(change.ddl.statement, change.ddl.dialect);
  const identity = identify(change, change.ddl.statement, place);
  const stage = (effects: DdlEffect[], unsupported?: string): Arrival[] => {
    // A schema event names the key even where its statement is not applied.
    if (effects.length === 0 && !unsupported && !change.shape?.keys?.length) return [];
    const { operation, objectType } = parsed;
    const chosen = stringifyExact(route.columns.effects(effects).map(withoutUndefined));
    const ddl = { ...change.ddl, id: identity.id, operation, objectType, effects: chosen, unsupported };
    return [{ ...rowArrival(change, place, route), ddl }];
  };

  // Debezium describes the tables of a snapshot with DROP and CREATE statements that never ran.
  if (change.snapshot && !wasApplied) return { arrivals: stage(parsed.operation === "create" ? parsed.effects : []) };

  const leak = revealedColumn(parsed, change.ddl.dialect, route);
  if (leak) {
    const report: DdlReport = { ...identity, action: "abort", rule: "excludeColumns" };
    const abort = aborted(report, `Add ${leak} to \`excludeColumns\`, so that it stays excluded`);
    return { arrivals: [], report, abort };
  }
  if (await isSkipped(store, identity.id)) return { arrivals: [] };
  if (wasApplied) return { arrivals: stage(onlyKeys(parsed.effects)) };

  const report: DdlReport = {
    ...identity,
    ...decideDdl(settings.ddl, { table: change.table, target: route.target, ...parsed }),
  };
  switch (report.action) {
    case "abort": {
      const remedy = `Change the \`ddl\` policy, or mend the target table and run \`stagemerge ddl skip ${report.id}\``;
      return { arrivals: [], report, abort: aborted(report, remedy) };
    }
    case "stop":
      return { arrivals: stage([]), report, stops: !(await wasReported(store, report)) };
    case "ignore":
      return { arrivals: stage([]) };
    case "report":
      return { arrivals: stage([]), report };
  }
  if (parsed.effects.some(({ kind }) => kind === "truncate")) {
    return { report, ...judgeTruncate({ ...change, operation: "truncate" }, place, route, settings) };
  }
  return { arrivals: stage(parsed.effects, parsed.unsupported), report };
}

export function describeReport({ action, statement, table, place, position, rule }: DdlReport): string {
  return `DDL on ${table} at ${whereIs({ place, position })}: ${action}, by ${rule}\n  ${statement}`;
}

export function appliesTruncates({ rule }: Route, settings: Pick<Settings, "truncates">): boolean {
  return (rule.truncates ?? settings.truncates) === "apply";
}

function identify(
  { table, position, time }: Change,
  statement: string,
  place: string,
): Omit<DdlReport, "action" | "rule"> {
  const id = sha256(JSON.stringify([table.schema, table.name, position?.text ?? time ?? place, statement])).slice(
    0,
    12,
  );
  return {
    id,
    at: new Date().toISOString(),
    table: formatSourceTable(table),
    statement,
    place,
    position: position?.text,
  };
}

/** The new name of an excluded column, under which it would be staged from here on. */
function revealedColumn({ renames }: ParsedDdl, dialect: Dialect, { columns, rule }: Route): string | undefined {
  const ignoresCase = dialect === "mysql" || dialect === "sqlserver";
  const isExcluded = (name: string): boolean =>
    columns.nameOf(name) === undefined || (ignoresCase && findByName(excludedNames(rule), name, String) !== undefined);
  return renames.find(({ from, to }) => isExcluded(from) && columns.nameOf(to) !== undefined)?.to;
}

function onlyKeys(effects: DdlEffect[]): DdlEffect[] {
  return effects.flatMap((effect) => (effect.kind === "create" && effect.keys ? [{ ...effect, columns: [] }] : []));
}

function aborted(report: DdlReport, remedy: string): StagemergeError {
  return new StagemergeError("input", describeReport(report), { fix: `${remedy}. Then run again.` });
}

function withoutUndefined(effect: DdlEffect): Value {
  const { fill, ...rest } = effect as DdlEffect & { fill?: Value };
  return { ...JSON.parse(JSON.stringify(rest)), ...(fill === undefined ? {} : { fill }) };
}
