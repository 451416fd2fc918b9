import type { CopyTarget } from "../../model/copy.js";
import { isKind, StagemergeError } from "../../model/errors.js";
import type { TableName } from "../../model/table-name.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import type { CopiedTable } from "../../settings/copies/copied-tables.js";
import { matchesTarget } from "../../settings/map/table-pattern.js";
import type { Difference } from "../verify/result.js";
import { type CopyComparison, compareCopy } from "./compare-copy.js";
import { withCopyDatabases } from "./databases.js";
import { writeDrift } from "./progress.js";
import { copiesIn, updateCopy } from "./update-copies.js";

export interface VerifyCopiesOptions {
  /** Refills each copy that differs. */
  repair?: boolean;
  /** `source` is the value in the Delta table, and `target` that in the copy. */
  onDifference?(difference: Difference, table: TableName, place: string): void | Promise<void>;
}

export interface VerifiedCopy extends CopyComparison {
  table: TableName;
  /** The copy's table and database. */
  place: string;
  isRepaired: boolean;
}

export interface VerifyCopiesResult {
  copies: VerifiedCopy[];
  /** The copies whose Delta tables cannot fill them, as they are dropped, landing tables or without a key yet. */
  skipped: Pick<VerifiedCopy, "table" | "place">[];
  errors: StagemergeError[];
}

/** Brings the copies of the tables that `pattern` names up to date, and compares them with those tables. */
export async function verifyCopies(
  context: MergeContext,
  pattern: string,
  options: VerifyCopiesOptions,
): Promise<VerifyCopiesResult> {
  await context.binding.check();
  const fullPattern = pattern.includes(".") ? pattern : `*.${pattern}`;
  const copies = (await copiesIn(context)).filter(({ table }) => matchesTarget(fullPattern, table));
  const result: VerifyCopiesResult = { copies: [], skipped: [], errors: [] };
  const unreachable = new Set<string>();
  await withCopyDatabases(context.settings, undefined, async (databases) => {
    for (const copy of copies.sort((a, b) => a.table.localeCompare(b.table))) {
      const { table, place, database } = copy;
      if (unreachable.has(database)) continue;
      try {
        const verified = await databases.use(copy.settings, (target) => verifyCopy(context, copy, target, options));
        if (verified) result.copies.push(verified);
        else result.skipped.push({ table, place });
      } catch (error) {
        if (!(error instanceof StagemergeError)) throw error;
        if (isKind(error, "transient")) unreachable.add(database);
        const message = `The copy of ${table} to ${place} was not compared: ${error.message}`;
        result.errors.push(error.message.includes(place) ? error : new StagemergeError(error.kind, message, error));
      }
    }
  });
  return result;
}

async function verifyCopy(
  context: MergeContext,
  copy: CopiedTable,
  target: CopyTarget,
  { repair, onDifference }: VerifyCopiesOptions,
): Promise<VerifiedCopy | undefined> {
  const { table, place } = copy;
  const compare = async (report: VerifyCopiesOptions["onDifference"]): Promise<CopyComparison | undefined> => {
    const comparison = await compareCopy(context, copy, target, (difference) => report?.(difference, table, place));
    if (comparison) await writeDrift(context.stage.store, copy, comparison.differingRows);
    return comparison;
  };
  const found = await compare(onDifference);
  if (!found) return undefined;
  if (!repair || found.differingRows === 0) return { table, place, ...found, isRepaired: false };
  await updateCopy(context, copy, target, { refill: true });
  // A trigger or a rule of the copy's database may change the rows again.
  const afterwards = await compare(undefined);
  return { table, place, ...found, isRepaired: afterwards?.differingRows === 0 };
}
