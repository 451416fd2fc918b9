import { basename } from "node:path/posix";
import { StagemergeError } from "../../../model/errors.js";
import type { SidecarFile } from "../../../model/source.js";
import type { Store } from "../../../model/store.js";
import type { DdlAction } from "../../../settings/ddl-settings.js";
import { getJson, listJson, putJson } from "../../../storage/stores/json.js";

/** A DDL or a truncate, and what was decided about it. */
export interface DdlReport {
  id: string;
  at: string;
  table: string;
  statement: string;
  place: string;
  position?: string;
  action: DdlAction | "skip";
  rule: string;
  /** Nothing is left to do although it was not applied: it changes no rows or columns, or the settings ignore truncates. */
  needsNoReview?: boolean;
}

const ACKNOWLEDGED = "ddl/acknowledged";

/** One report is kept per DDL and action, however often the DDL is met. */
export function ddlReportFile(report: DdlReport): SidecarFile {
  return { path: `ddl/reports/${report.id}-${report.action}.json`, body: report };
}

export async function wasReported(store: Store, report: DdlReport): Promise<boolean> {
  return (await store.get(ddlReportFile(report).path)) !== undefined;
}

/** Lists the reports, oldest first. */
export async function listDdlReports(store: Store): Promise<DdlReport[]> {
  const reports: DdlReport[] = [];
  for await (const { value } of listJson<DdlReport>(store, "ddl/reports")) reports.push(value);
  return reports.sort((a, b) => a.at.localeCompare(b.at) || a.place.localeCompare(b.place, "en", { numeric: true }));
}

export function reportWithId(reports: DdlReport[], id: string): DdlReport {
  const report = reports.find((other) => other.id === id);
  if (report) return report;
  throw new StagemergeError("config", `No DDL has the id ${id}`, { fix: "`stagemerge ddl` lists them." });
}

/** Records that a DDL is to be skipped from now on, whether it has been staged or not. */
export async function recordSkip(store: Store, report: DdlReport): Promise<void> {
  const { path, body } = ddlReportFile({
    ...report,
    at: new Date().toISOString(),
    action: "skip",
    rule: "stagemerge ddl skip",
  });
  await putJson(store, path, body);
}

export async function isSkipped(store: Store, id: string): Promise<boolean> {
  return (await getJson(store, `ddl/reports/${id}-skip.json`)) !== undefined;
}

/** Whether a DDL that has aborted a run has since been skipped or acknowledged, or has met another action. */
export async function isPastAbort(store: Store, id: string): Promise<boolean> {
  const reports = ["skip", "apply", "report", "stop"].map((action) => `ddl/reports/${id}-${action}.json`);
  for (const path of [...reports, `${ACKNOWLEDGED}/${id}.json`]) if (await store.get(path)) return true;
  return false;
}

/** Records that a person has dealt with a DDL that was not applied. It has no effect on any table. */
export async function acknowledgeDdl(store: Store, id: string): Promise<void> {
  await putJson(store, `${ACKNOWLEDGED}/${id}.json`, {});
}

/** The statements that were not applied, and that nobody has skipped or acknowledged. Each comes once, in the given order. */
export async function awaitingReview(store: Store, reports: DdlReport[]): Promise<DdlReport[]> {
  const settled = new Set(
    reports.flatMap(({ id, action, needsNoReview }) =>
      needsNoReview || action === "apply" || action === "skip" ? id : [],
    ),
  );
  const open = new Map<string, DdlReport>();
  for (const report of reports) {
    const isLater = report.at >= (open.get(report.id)?.at ?? "");
    if (!settled.has(report.id) && isLater) open.set(report.id, report);
  }
  if (open.size === 0) return [];
  for await (const path of store.list(ACKNOWLEDGED)) open.delete(basename(path, ".json"));
  return [...open.values()];
}
