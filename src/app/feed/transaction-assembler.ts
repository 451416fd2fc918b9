import type { Change } from "../../model/change.js";
import { StagemergeError } from "../../model/errors.js";
import type { Listener } from "../../model/events.js";
import { compareRanks } from "../../model/rank.js";
import type { SourceRecord } from "../../model/source.js";

/** In a source without partitions, all records count as one partition's. */
type FeedRecord = SourceRecord & { partition?: string };

const ASK_FOR_MARKS =
  "Add ${xid[xid]},${txind[txind]} to the Replicat's metaColumnsTemplate, or xid and transInd to the stream's metaFields.";

const KEEP_TOGETHER =
  "Send each transaction to one partition of one topic: mode=tx, or a keyMappingTemplate that is the same for all its changes.";

/** Gathers each partition's records until they make a whole transaction. */
export class TransactionAssembler {
  /** Each partition's unfinished transaction: empty between transactions, and absent until the first has begun. */
  private readonly open = new Map<string | undefined, FeedRecord[]>();
  private size = 0;

  constructor(
    private readonly maxSize: number,
    private readonly listen: Listener,
  ) {}

  /**
   * Returns the records that `record` completes: its transaction's, or itself if it has no change and is outside of
   * any.
   */
  add(record: FeedRecord): FeedRecord[] | undefined {
    const { place, partition, fault } = record;
    if (fault) throw refusal(place, fault.message, fault.fix);
    const change: Change | undefined = record.changes[0];
    const open = this.open.get(partition);
    if (!change) return open?.length ? undefined : [record];
    if (change.beginsTransaction === undefined) {
      if (change.operation === "ddl" && !open?.length) return [record];
      throw refusal(place, "the record does not say where in its transaction it is", ASK_FOR_MARKS);
    }

    const last = open?.at(-1)?.changes[0];
    if (change.beginsTransaction) {
      if (last && !isSentAgain(change, last))
        throw refusal(place, "the transaction before it has no end", KEEP_TOGETHER);
      this.close(partition);
    } else if (!open && !this.isOpenElsewhere(change)) {
      return this.skipIncomplete(record, change);
    } else if (!last || last.xid !== change.xid) {
      throw refusal(place, "its transaction has no beginning", KEEP_TOGETHER);
    }
    this.buffer(record);
    return change.endsTransaction ? this.close(partition) : undefined;
  }

  /** Skips a record of a transaction in the middle of which the reading began. */
  private skipIncomplete({ place, partition }: FeedRecord, { endsTransaction }: Change): undefined {
    if (!endsTransaction) return;
    this.listen({
      type: "notice",
      message: `Skipped the transaction that ends at ${place}: its beginning is gone`,
    });
    this.close(partition);
  }

  private isOpenElsewhere({ xid }: Change): boolean {
    return [...this.open.values()].some(([first]) => first !== undefined && first.changes[0]?.xid === xid);
  }

  private buffer(record: FeedRecord): void {
    this.open.get(record.partition)?.push(record);
    this.size += record.text.length;
    if (this.size <= this.maxSize) return;
    throw refusal(record.place, `the transaction is over the limit of ${this.maxSize} characters`, "Raise `maxSize`.");
  }

  private close(partition: string | undefined): FeedRecord[] | undefined {
    const records = this.open.get(partition);
    this.open.set(partition, []);
    for (const { text } of records ?? []) this.size -= text.length;
    return records;
  }
}

/** A Replicat that restarts goes back to the beginning of a transaction, and sends the unfinished one again. */
function isSentAgain({ position, xid }: Change, last: Change): boolean {
  if (position?.commitOrdered && last.position) return compareRanks(position.text, last.position.text) <= 0;
  return xid !== undefined && xid === last.xid;
}

function refusal(place: string, problem: string, fix: string | undefined): StagemergeError {
  return new StagemergeError("input", `${place}: ${problem}`, { fix });
}
