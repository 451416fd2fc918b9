import bytes from "bytes";
import type { MergeRequest } from "../../model/engine.js";
import { isKind } from "../../model/errors.js";
import { explainRangeStatement } from "./row-statements.js";
import type { Session } from "./session.js";

const SCANNED_SIZE = /Relation .*sizeInBytes=([\d.]+) ([KMGT]?)i?B/;

/**
 * The size of the data files whose statistics overlap a MERGE's keys, which is the most that it can touch.
 * It serves only for tuning, so it is undefined where the keys have no range, or the cluster does not tell.
 */
export async function touchedBytes(session: Session, request: MergeRequest): Promise<number | undefined> {
  const statement = explainRangeStatement(request);
  if (!statement) return undefined;
  const plan = await session.rows(statement).catch((error: unknown) => {
    if (isKind(error, "engine")) return [];
    throw error;
  });
  const [, amount, prefix] = SCANNED_SIZE.exec(plan.join("\n")) ?? [];
  return amount ? (bytes.parse(`${amount}${prefix}B`) ?? undefined) : undefined;
}
