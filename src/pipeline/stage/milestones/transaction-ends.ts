import { CAPTURE_CONNECTOR } from "../../../model/capture.js";
import type { Change } from "../../../model/change.js";
import type { TableHead } from "../../../model/manifest.js";
import { type Disorder, PROBATION_MS, type StreamObstacle, type StreamPlace } from "../../../model/milestones.js";
import { commitOf, type Log, type Position } from "../../../model/position.js";
import { compareRanks } from "../../../model/rank.js";
import { sourcesOf } from "../../../model/shards.js";
import type { SourceRecord } from "../../../model/source.js";
import { formatSourceTable, type SourceTable } from "../../../model/table-name.js";
import { TransactionCounts } from "./transaction-counts.js";

export interface Surroundings {
  /** The records are those of several partitions, and so in no certain order. */
  isInterleaved(): boolean;
  heads(): TableHead[];
}

/**
 * Follows a stream record by record, and knows when all that has come is whole transactions with none left out.
 *
 * - Capture says so itself.
 * - With Debezium's END records, the counts decide.
 * - Otherwise the stream must be in order. A transaction then ends at GoldenGate's mark, or where the next one begins.
 *
 * A change that steps back is no evidence. It is flagged, and its merge finds out whether it was a repeat or late.
 */
export class TransactionEnds {
  /** A transaction has had changes of several tables. */
  spansTables = false;
  private readonly state: StreamPlace;
  private readonly counts: TransactionCounts;
  /** The source vouches for its order, and has all tables. */
  private isExact = false;
  private hasEvidence: boolean;
  private previous: { table?: SourceTable; place: string } = { place: "" };
  private knownLog: Pick<Position, "log" | "server"> | undefined;

  constructor(
    stored: StreamPlace & { obstacle?: StreamObstacle },
    private readonly around: Surroundings,
  ) {
    this.state = structuredClone(stored);
    this.hasEvidence = stored.obstacle !== "unmarked";
    this.counts = new TransactionCounts(this.state.counts);
  }

  get isAtEnd(): boolean {
    return this.state.isAtEnd === true && !this.state.isTorn;
  }

  /** Whether only a later record can show that the last transaction has ended. */
  get awaitsSuccessor(): boolean {
    const { last, isAtEnd } = this.state;
    if (isAtEnd || this.isExact) return false;
    return this.counts.hasMarkers || (last?.xid !== undefined && !last.hasMarks && !this.around.isInterleaved());
  }

  /** Looks at a record before it is staged. It may show that the stream stands at an end now. */
  approach({ changes }: SourceRecord): void {
    for (const change of changes) if (isEvidence(change) && this.stepsBack(change)) change.stepsBack = true;
    const first = changes[0];
    if (first && !this.state.isAtEnd && this.beginsAnother(first)) this.reachEnd();
  }

  /** Goes past a record that is staged. */
  take({ changes, marker, boundary, place }: SourceRecord): void {
    const { state, counts } = this;
    state.isTorn = undefined;
    for (const change of changes) {
      if (change.stepsBack && change.numbered) counts.takeRepeat(change.numbered.transaction);
      else if (isEvidence(change) && !change.stepsBack) this.takeChange(change, place);
    }
    if (marker) counts.takeMarker(marker, !this.around.isInterleaved());
    if (boundary) {
      [this.isExact, this.hasEvidence] = [true, true];
      state.passed = boundary.passed ?? state.passed;
      if (boundary.time !== undefined) state.time = Math.max(state.time ?? 0, boundary.time);
      this.reachEnd();
    } else if (counts.hasMarkers) {
      state.isAtEnd = false;
      if (counts.isWhole) this.reachEnd();
    }
  }

  /** Records that a batch ends with only some of a record's changes. */
  tear(): void {
    this.state.isTorn = true;
  }

  doubt(cause: Disorder): void {
    this.state.disorder = { cause, at: Date.now() };
  }

  /** Why no end that has been found proves anything. */
  obstacle(): StreamObstacle | undefined {
    const { state, counts, around } = this;
    if (state.disorder && Math.abs(Date.now() - state.disorder.at) < PROBATION_MS) return state.disorder.cause;
    if (counts.hasMarkers) return counts.isStuck(Date.now()) ? "uncounted" : undefined;
    if (around.isInterleaved()) return "partitions";
    if (!this.hasEvidence) return "unmarked";
    if (this.isExact || state.isMixed) return undefined;
    // Each table may have files of its own.
    const sources = around.heads().flatMap(sourcesOf);
    return new Set(sources.map(({ source }) => formatSourceTable(source))).size > 1 ? "unmixed" : undefined;
  }

  stored(): StreamPlace {
    const { state, previous } = this;
    const last = state.last && { ...state.last, table: this.lastTable(previous.table) };
    return { ...structuredClone({ ...state, counts: undefined }), last, counts: this.counts.stored(state.time) };
  }

  private lastTable(table: SourceTable | undefined): string | undefined {
    return table ? formatSourceTable(table) : this.state.last?.table;
  }

  private reachEnd(): void {
    const { state } = this;
    state.isAtEnd = true;
    state.whole = state.high && { ...state.high };
  }

  private stepsBack(change: Change): boolean {
    const { position, placement, time, xid } = change;
    if (placement) return placement.kind === "before-batch";
    if (position?.order === undefined) return false;
    const { state } = this;
    if (!change.snapshot) this.followLog(position);
    const isCounted = this.counts.hasMarkers || this.around.isInterleaved();
    const mark = isCounted ? state.whole : state.high;
    const { order, log } = position;
    if (!mark) return false;
    if (change.snapshot) return compareRanks(commitOf(order, log), commitOf(mark.order, log)) <= 0;
    if (compareRanks(order, mark.order) > 0) return false;
    // Two transactions may share a commit number, and the changes of one need not have rising positions.
    if (commitOf(order, log) === commitOf(mark.order, log))
      return (isCounted || state.isAtEnd === true) && (xid === mark.xid || mark.xid === undefined);
    const isNewLog = time !== undefined && time > (state.time ?? time) + (log.timeSlack ?? 0);
    if (isNewLog) this.beginAfresh();
    return !isNewLog;
  }

  /** Another server may send again what the last one has sent, at positions that do not show it. */
  private followLog(position: Position): void {
    const { state, knownLog } = this;
    const { log, server } = position;
    if (knownLog && server === knownLog.server && isSameLog(log, knownLog.log)) return;
    this.knownLog = position;
    const name = [log.kind, log.connector, log.name, server].join(" ");
    if (state.log === undefined) this.resumeAfterStaged(log);
    else if (state.log !== name) this.beginAfresh();
    state.log = name;
  }

  /** An earlier version may have staged changes without following their transactions. */
  private resumeAfterStaged(log: Log): void {
    const { state } = this;
    for (const { epochs } of this.around.heads().flatMap(sourcesOf)) {
      const epoch = epochs.at(-1);
      if (!epoch?.high || !isSameLog(epoch, log) || compareRanks(epoch.high, state.high?.order ?? "0") <= 0) continue;
      state.high = { order: epoch.high };
      state.whole = { order: epoch.high };
      state.time = epoch.commits.at(-1)?.time;
    }
  }

  private beginAfresh(): void {
    Object.assign(this.state, { high: undefined, whole: undefined, last: undefined, isAtEnd: false, isMixed: false });
    this.doubt("another log");
  }

  private beginsAnother(change: Change): boolean {
    const { last, high, isTorn } = this.state;
    if (!last || isTorn || !isEvidence(change) || change.stepsBack || this.counts.hasMarkers) return false;
    if (this.around.isInterleaved() || !hasOrder(change)) return false;
    const order = change.position?.order;
    if (high && order !== undefined && compareRanks(order, high.order) <= 0) return false;
    // A connector that takes another snapshot may have lost its place within a transaction.
    if (change.snapshot) return false;
    return last.isSnapshot || (!last.hasMarks && last.xid !== undefined && (change.xid ?? last.xid) !== last.xid);
  }

  private takeChange(change: Change, place: string): void {
    const { state, counts } = this;
    const { position, xid, time, endsTransaction, initialSnapshot, numbered } = change;
    const hasMarks = endsTransaction !== undefined;
    if (!state.isMixed || !this.spansTables) this.lookForMix(change, place);
    if (initialSnapshot) {
      counts.takeSnapshotRow(initialSnapshot.endsSnapshot, time, !this.around.isInterleaved());
      state.last = { isSnapshot: true };
      state.time = time ?? state.time;
      state.isAtEnd = false;
      if (initialSnapshot.endsSnapshot && !this.around.isInterleaved()) this.reachEnd();
      return;
    }
    if (this.breaksTransaction(change)) this.doubt("broken transaction");
    if (numbered) counts.takeChange(numbered.transaction, numbered.number, time);
    else counts.takeUnnumbered(time);
    this.isExact ||= position?.log.kind === "opaque" || position?.log.connector === CAPTURE_CONNECTOR;
    state.hasLocalTimes = position !== undefined && isGoldenGates(position.log);
    this.hasEvidence = hasOrder(change) && (hasMarks || xid !== undefined);
    const { last, high } = state;
    if (!last || last.isSnapshot || last.xid !== xid || last.hasMarks !== hasMarks) state.last = { xid, hasMarks };
    const order = position?.order;
    if (order === undefined || !high || compareRanks(order, high.order) > 0) {
      if (order !== undefined) state.high = { order, xid };
      state.time = time ?? state.time;
      state.commitNumber = change.commitNumber;
    }
    state.isAtEnd = false;
    if (endsTransaction && hasOrder(change) && !this.around.isInterleaved()) this.reachEnd();
  }

  /** Whether GoldenGate's marks show that changes between the last one and this are missing. */
  private breaksTransaction({ beginsTransaction, xid, position }: Change): boolean {
    const { last, high, isAtEnd } = this.state;
    if (beginsTransaction === undefined || !last?.hasMarks || this.around.isInterleaved()) return false;
    if (isAtEnd) return !beginsTransaction;
    if (xid !== last.xid) return true;
    // The open transaction may be sent again from its first change.
    return beginsTransaction && !(high && position?.order && compareRanks(position.order, high.order) <= 0);
  }

  /** Looks for two tables in one file or partition, or in one transaction whose marks show that it goes on. */
  private lookForMix({ table, xid, beginsTransaction }: Change, place: string): void {
    const { state, previous } = this;
    const sharesTransaction = xid !== undefined && xid === state.last?.xid;
    if (table !== previous.table && (sharesTransaction || !state.isMixed)) {
      const isOther = (this.lastTable(previous.table) ?? formatSourceTable(table)) !== formatSourceTable(table);
      const goesOn = beginsTransaction === false && state.last?.hasMarks === true && !state.isAtEnd;
      this.spansTables ||= isOther && sharesTransaction;
      state.isMixed ||= isOther && (goesOn || inputOf(place) === inputOf(previous.place));
    }
    previous.table = table;
    previous.place = place;
  }
}

/** Debezium's DDL, and rows that it reads in mid-stream, have no place among the transactions. */
function isEvidence({ ddl, snapshot, initialSnapshot, endsTransaction, placement }: Change): boolean {
  if (placement?.kind === "as-before") return false;
  return ddl ? endsTransaction !== undefined : !snapshot || initialSnapshot?.mayBeFiltered === false;
}

/** Without a position, a repeat would look like a new transaction. A Data Stream drops its repeats itself. */
function hasOrder({ position }: Change): boolean {
  return position?.order !== undefined || position?.log.kind === "opaque";
}

function isGoldenGates({ kind, connector }: Log): boolean {
  return kind === "goldengate" || kind === "opaque" || (kind === "oracle" && connector === undefined);
}

function isSameLog(a: Log, b: Log): boolean {
  return a.kind === b.kind && a.connector === b.connector && a.name === b.name;
}

/** The file or the partition in a record's place. */
function inputOf(place: string): string {
  return place.replace(/[:@]\d+(#\d+)?$/, "");
}
