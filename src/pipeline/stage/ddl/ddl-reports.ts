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
}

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
