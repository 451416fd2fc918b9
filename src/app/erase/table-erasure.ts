// Erases keys or columns from one table. docs/design/erasure.md says why the steps come in this order.

import { mergeJob } from "../../../jobs/merge.js";
import { sha256 } from "../../model/digest.js";
import type { Erasure } from "../../model/erasure.js";
import { logAction } from "../../pipeline/commit/audit-log.js";
import { outrunPlanners } from "../../pipeline/commit/empty-plan.js";
import { KEY_CHANGE_RISK } from "../../pipeline/erase/keep-out.js";
import { removeHistory } from "../../storage/delta/remove-history.js";
import { updateCopies } from "../copies/update-copies.js";
import { publishPoints } from "../points/publish.js";
import { cleanBatches } from "./clean-batches.js";
import { cleanCopies } from "./clean-copies.js";
import { cleanLanded } from "./clean-landed.js";
import { cleanDiscards, cleanDisplaced, cleanRecords } from "./clean-records.js";
import { beginHistory, deleteRows, dropColumns, erasedRows, standing } from "./clean-table.js";
import { draftOf, isPublished, publish, refuseOverlap } from "./publish.js";
import { describeReport, reportOf, type TableReport } from "./report.js";
import type { Request } from "./request.js";
import { openSubject, type Subject } from "./subject.js";
import { type Findings, Survey } from "./survey.js";
import { openTableLog } from "./table-folder.js";

const UNFINISHED = "an erasure has not ended. If it was interrupted, run the same command again";

/** What a table's head is to have once a request is added, and what the batches have of that request's rows. */
interface Search {
  subject: Subject;
  draft: Erasure;
  findings: Findings | undefined;
  /** The subject of the warning that stands until this request is done. */
  risk: string;
}

export async function previewTable({ subject, named, columns }: Request): Promise<TableReport> {
  const { draft, findings } = await search(subject, named && new Survey(named), columns);
  const rows = findings ? await erasedRows(subject, findings) : [];
  const landed = await cleanLanded(subject, findings, columns, false);
  const discards = await cleanDiscards(subject, draft, false);
  return reportOf(subject, { columns, findings, rows: rows.concat(landed.rows), landedFiles: landed.files, discards });
}

/** Every step can be repeated, so after a crash the same call does the rest. */
export async function eraseTable(request: Request): Promise<TableReport> {
  const { named, columns } = request;
  const { context, table, log } = request.subject;
  const began = Date.now();
  // This brings a restored table into agreement with the stage. A hold does not keep an erasure back.
  await mergeJob(context, table);
  await standing(request.subject);
  const { subject, draft, findings, risk } = await keepOut(request);

  const edits = findings?.edits ?? [];
  const gone = edits.flatMap(([{ batch, index }, rest]) => (rest ? [] : { batch, index }));
  if (gone.length > 0) await log.release(gone);
  // Until the table's rows are gone, a second run needs the key changes to find them.
  if (!named?.isKey) await cleanBatches(subject, edits, columns);
  do await context.withRetry(() => outrunPlanners(context, log, subject.reader.schema));
  while (await cleanDisplaced(subject, columns));

  const rows = findings ? await erasedRows(subject, findings) : [];
  if (named) await deleteRows(subject, named.columns, rows);
  else {
    // A merge takes an excluded column out, and knows what else that means for the table.
    await mergeJob(context, table);
    await dropColumns(await openSubject(context, table), columns);
  }
  const landed = await cleanLanded(subject, findings, columns, true);
  if (named?.isKey) await cleanBatches(subject, edits, columns);

  const firstPlan = await removeOldVersions(subject);
  // The plans' rows are removed next. A copy that has not had them by then is refilled once it answers.
  const unreachedCopies = await cleanCopies(subject, firstPlan);
  const discards = await cleanDiscards(subject, draft, true);
  await cleanRecords(subject, firstPlan, began);
  await refuseOverlap(subject);

  const found = { columns, findings, rows: rows.concat(landed.rows), landedFiles: landed.files, discards };
  const report = { ...(await reportOf(subject, found)), unreachedCopies };
  await logAction(context.stage.store, table, "erase", describeReport(report));
  await context.stage.amend((heads) => void delete heads[table]?.risks?.[risk]);
  // A hold that still stands is recorded again.
  await mergeJob(context, table);
  if (unreachedCopies.length === 0) await updateCopies(context, [table]);
  return report;
}

/** Has the intake keep the keys or columns out. The batches that were committed meanwhile may show more keys. */
async function keepOut({ subject: { context, table }, named, columns }: Request): Promise<Search> {
  const survey = named && new Survey(named);
  for (;;) {
    const found = await search(await openSubject(context, table), survey, columns);
    const { subject, draft, findings, risk } = found;
    if (isPublished(subject, draft) && subject.head.risks?.[risk]) return found;
    await publish(subject, draft, findings?.spans, (head) => {
      head.risks = { ...head.risks, [risk]: UNFINISHED };
      delete head.risks[KEY_CHANGE_RISK];
    });
  }
}

async function search(subject: Subject, survey: Survey | undefined, columns: string[]): Promise<Search> {
  const draft = draftOf(subject);
  draft.columns = [...new Set([...draft.columns, ...columns])];
  const findings = await survey?.search(subject, draft);
  const names = findings?.named.keys.map((key) => findings.spans.digestOf(key)) ?? columns;
  return { subject, draft, findings, risk: `erasure ${sha256(names.toSorted().join()).slice(0, 8)}` };
}

/** Returns the oldest plan that a replay can still build on. */
async function removeOldVersions(subject: Subject): Promise<number> {
  const first = await beginHistory(subject);
  const now = await standing(subject);
  // No point may name a version that is about to go.
  await publishPoints(subject.context);
  if (!first?.table || !now) return subject.log.done.newestNumber();
  const deltaLog = await openTableLog(subject, now);
  if (typeof deltaLog !== "string") await removeHistory(deltaLog, first.table.version);
  return first.number;
}
