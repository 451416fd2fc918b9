import type { Cell } from "../../model/column.js";
import type { LookupRequest } from "../../model/engine.js";
import { historySince } from "./history.js";
import { lookUpStatement } from "./row-statements.js";
import type { Session } from "./session.js";
import { isVersionGone, withTimeTravel } from "./time-travel.js";
import { WITHOUT_FILES } from "./vacuum.js";

/** Reads rows at a version. If that version is gone, a later one serves, provided that only maintenance came between. */
export async function lookUpRows(
  session: Session,
  request: LookupRequest,
  source: string,
): Promise<Cell[][] | undefined> {
  const rowsAt = (version: number): Promise<Cell[][] | undefined> =>
    withTimeTravel(session, lookUpStatement({ ...request, version }, source), (text) => session.rows(text)).catch(
      (error: unknown) => {
        if (isVersionGone(error)) return undefined;
        throw error;
      },
    );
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
