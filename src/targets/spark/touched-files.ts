import bytes from "bytes";
import type { MergeRequest } from "../../model/engine.js";
import { isKind } from "../../model/errors.js";
import type { TableName } from "../../model/table-name.js";
import { explainRangeStatement } from "./row-statements.js";
import type { Session } from "./session.js";
import { isWorthRewriting } from "./tuning.js";

const SCANNED_SIZE = /Relation .*sizeInBytes=([\d.]+) ([KMGT]?)i?B/;

/** Asking takes a tenth of a MERGE's time. Where the answer was for vectors, so many merges follow it without asking. */
const MERGES_UNASKED = 8;

/** Finds the merges that change so much of the files that they touch that rewriting beats deletion vectors. */
export class TouchedFiles {
  private readonly unasked = new Map<TableName, number>();

  /** Counts one merge of the table. */
  isWorthAsking(table: TableName): boolean {
    const left = this.unasked.get(table) ?? 0;
    this.unasked.set(table, Math.max(left - 1, 0));
    return left === 0;
  }

  /** The size of the files to rewrite, or undefined if vectors are better. */
  async bytesToRewrite(session: Session, request: MergeRequest): Promise<number | undefined> {
    const touched = await touchedBytes(session, request);
    if (touched !== undefined && isWorthRewriting(touched, request)) return touched;
    this.unasked.set(request.table, MERGES_UNASKED);
    return undefined;
  }
}

/**
 * The size of the data files whose statistics overlap a MERGE's keys, which is the most that it can touch.
 * It serves only for tuning, so it is undefined where the keys have no range, or the cluster does not tell.
 */
async function touchedBytes(session: Session, request: MergeRequest): Promise<number | undefined> {
  const statement = explainRangeStatement(request);
  if (!statement) return undefined;
  const plan = await session.rows(statement).catch((error: unknown) => {
    if (isKind(error, "engine")) return [];
    throw error;
  });
  const [, amount, prefix] = SCANNED_SIZE.exec(plan.join("\n")) ?? [];
  return amount ? (bytes.parse(`${amount}${prefix}B`) ?? undefined) : undefined;
}
