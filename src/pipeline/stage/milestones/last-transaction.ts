import type { SourceRecord } from "../../../model/source.js";

/** A longer transaction is not kept out of the batch. */
const MOST_BYTES = 4 << 20;

/** Where the last transaction of these records begins, unless they show that it has ended too. */
export function lastTransactionIn(records: SourceRecord[]): number | undefined {
  let [start, bytes]: [number | undefined, number] = [undefined, 0];
  let xid: string | undefined;
  for (let index = records.length - 1; index >= 0; index--) {
    const { changes, marker, boundary, fault, text } = records[index] as SourceRecord;
    const change = changes.at(-1);
    bytes += text.length;
    if (boundary || fault || change?.ddl || change?.snapshot || bytes > MOST_BYTES) return undefined;
    // The size of a record without a text, as of capture, is not known.
    if (change && text.length === 0) return undefined;
    if (marker?.count !== undefined || change?.endsTransaction) return start;
    if (change && change.endsTransaction === undefined) {
      if (change.xid === undefined) return undefined;
      if (change.xid !== (xid ?? change.xid)) return start;
      xid = change.xid;
    }
    if (change || marker) start = index;
  }
  return start;
}
