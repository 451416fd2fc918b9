import type { Cell } from "../../model/column.js";
import type { LookupRequest } from "../../model/engine.js";
import { historySince } from "./history.js";
import { FILE_NOT_FOUND } from "./lost-files.js";
import { lookUpStatement } from "./row-statements.js";
import type { Session } from "./session.js";
import { failedWith } from "./statement-error.js";
import { WITHOUT_FILES } from "./vacuum.js";

/** Spark's errors for a version that the log no longer has, or whose files VACUUM may have removed. */
const VERSION_GONE = [
  "VersionNotFoundException",
  "DELTA_TRUNCATED_TRANSACTION_LOG",
  "DELTA_UNSUPPORTED_TIME_TRAVEL_BEYOND_DELETED_FILE_RETENTION_DURATION",
  ...FILE_NOT_FOUND,
];

/** Reads rows at a version. If that version is gone, a later one serves, provided that only maintenance came between. */
export async function lookUpRows(
  session: Session,
  request: LookupRequest,
  source: string,
): Promise<Cell[][] | undefined> {
  const rowsAt = (version: number): Promise<Cell[][] | undefined> =>
    session.rows(lookUpStatement({ ...request, version }, source)).catch((error: unknown) => {
      if (failedWith(error, ...VERSION_GONE)) return undefined;
      throw error;
    });
  const rows = await rowsAt(request.version);
  if (rows) return rows;

  let sameRows = request.version;
  for (const { version, operation } of (await historySince(session, request.table, sameRows + 1)).reverse()) {
    const isMaintenance = ["OPTIMIZE", "REORG"].includes(operation) || WITHOUT_FILES.test(operation);
    if (version !== sameRows + 1 || !isMaintenance) break;
    sameRows = version;
  }
  return sameRows > request.version ? rowsAt(sameRows) : undefined;
}
