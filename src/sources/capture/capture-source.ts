import { CAPTURE_SOURCE, type CaptureCheckpoint, captureCheckpoint, type Trouble } from "../../model/capture.js";
import { StagemergeError, withFix } from "../../model/errors.js";
import { pause } from "../../model/retry.js";
import type { Progress, Source } from "../../model/source.js";
import type { DatabaseSettings } from "../../settings/database-settings.js";
import type { SourceContext } from "../source-context.js";
import { CatalogWatch } from "./catalog-watch.js";
import { CaptureDatabase, type Server, stateOf } from "./database.js";
import { type CaptureRecord, Decoder } from "./decoder.js";
import type { Definitions, Targets } from "./followed-tables.js";
import { leftOutColumns, Publications } from "./publications.js";
import { ReadWatch } from "./read-watch.js";
import { ReplicationStream } from "./replication-stream.js";
import { ReplyLimit } from "./reply-limit.js";
import { chooseSlotName, lossOf, lost, obstaclesToSlot } from "./slot.js";

/** While no change comes, the checkpoint follows the server's WAL this often, so that the slot lets go of it. */
const HEARTBEAT_MS = 2000;
const STANDBY_POLL_MS = 250;
/** A slot that is in use for this long has another reader, and not just the remains of an earlier one. */
const STANDBY_NOTICE_MS = 3000;

/** Another worker has just taken the slot, or made it. */
const LOST_RACE = /^(55006|42710|23505)$/;
/** The slot or a publication is missing, or the WAL is. */
const LOST_SLOT = /^(42704|55000|58P01)$/;

/** The troubles of tables that a run has reported. It may open the source many times. */
const REPORTED = new WeakMap<SourceContext["stage"], Set<string>>();
const REPLY_LIMITS = new WeakMap<SourceContext["stage"], ReplyLimit>();

interface Delivered extends CaptureRecord {
  /** The batch is to be committed after this record, as something waits for that. */
  isUrgent?: boolean;
  lost?: Trouble;
}

/** Follows a PostgreSQL database by logical replication. */
export class CaptureSource implements Source<Delivered, bigint> {
  readonly name = CAPTURE_SOURCE;
  private readonly publications: Publications;
  private replication: CaptureDatabase | undefined;
  private stream: ReplicationStream | undefined;
  private system = "";
  /** The last record that was taken since the last manifest. */
  private taken: Delivered | undefined;

  private constructor(
    private readonly context: SourceContext,
    private readonly settings: DatabaseSettings,
    private readonly targets: Targets,
    private readonly slot: string,
    private readonly database: CaptureDatabase,
  ) {
    this.publications = new Publications(database, slot);
  }

  static async open(context: SourceContext, settings: DatabaseSettings, targets: Targets): Promise<CaptureSource> {
    const slot = await chooseSlotName(context.stage.store);
    return new CaptureSource(context, settings, targets, slot, await CaptureDatabase.open(settings));
  }

  async findEnd(): Promise<bigint> {
    await this.usableServer();
    return this.database.markEnd();
  }

  async *read(stored: unknown, signal: AbortSignal, end?: bigint): AsyncIterable<Delivered[]> {
    const checkpoint = stored as CaptureCheckpoint | undefined;
    let loss: Trouble | undefined;
    try {
      const server = await this.awaitSlot(checkpoint, signal, end);
      if (!server) return;
      this.replication = await CaptureDatabase.open(this.settings, { forReplication: true });
      this.system = await this.replication.value("IDENTIFY_SYSTEM");
      loss = checkpoint && lossOf(server, this.slot, checkpoint);
      if (checkpoint?.lsn !== undefined && checkpoint.system !== this.system)
        loss ??= lost(this.slot, "is on another server than the one that was captured");
      // The stage was read before the server, whose WAL only grows.
      if (BigInt(checkpoint?.lsn ?? 0) > BigInt(server.walEnd ?? 0))
        loss ??= lost(this.slot, "is on a server that has been put back to an earlier time");
      if (!loss) return yield* this.follow(await this.begin(checkpoint, signal), signal, end);
    } catch (error) {
      if (signal.aborted) return;
      if (LOST_RACE.test(stateOf(error) ?? "")) throw takenOver(this.slot);
      if (!this.stream || !LOST_SLOT.test(stateOf(error) ?? "")) throw error;
      loss = lost(this.slot, `cannot be read, as ${((error as Error).cause as Error).message}`);
    }
    // The stage records the loss, so that `status` shows it.
    const last = this.taken ?? recordAt(captureCheckpoint(await this.context.stage.newest()));
    if (last) yield [{ ...last, changes: [], lost: loss }];
    throw new StagemergeError("config", loss.message, loss);
  }

  take(record: Delivered): void {
    this.taken = record;
  }

  isFull(): boolean {
    return this.taken?.isUrgent === true;
  }

  progress(): Progress | undefined {
    if (!this.taken) return undefined;
    const { lsn, commit, count, definitions, lost } = this.taken;
    const partial = commit === undefined ? undefined : { commit, changes: count };
    return {
      checkpoint: { lsn: String(lsn), partial, system: this.system, ...definitions, lost } satisfies CaptureCheckpoint,
    };
  }

  async acknowledge(): Promise<void> {
    if (this.taken) this.stream?.confirm(this.taken.lsn);
    this.taken = undefined;
  }

  async close(): Promise<void> {
    await Promise.all([this.stream ? this.stream.close() : this.replication?.close(), this.database.close()]);
  }

  private async usableServer(): Promise<Server> {
    const server = await this.database.server();
    const [obstacle] = obstaclesToSlot(server, this.slot);
    if (obstacle) throw new StagemergeError("config", obstacle.message, obstacle);
    return server;
  }

  /** Waits until no other worker reads the slot. Undefined if there is nothing left to read here. */
  private async awaitSlot(checkpoint: CaptureCheckpoint | undefined, signal: AbortSignal, end?: bigint) {
    for (let waited = 0; !signal.aborted; waited += STANDBY_POLL_MS) {
      const server = await this.usableServer();
      const isTaken = server.slots.some(({ name, isActive }) => name === this.slot && isActive);
      // The stage is read after the slot, since a position is confirmed after its manifest.
      const newest = captureCheckpoint(await this.context.stage.newest());
      if (isTaken && end !== undefined && BigInt(newest?.lsn ?? 0) >= end) return undefined;
      if (!isTaken && JSON.stringify(newest) !== JSON.stringify(checkpoint)) throw takenOver(this.slot);
      if (!isTaken) return server;
      if (waited === STANDBY_NOTICE_MS)
        this.context.listen({
          type: "notice",
          message: `Another worker is reading the slot ${this.slot}; standing by`,
        });
      await pause(STANDBY_POLL_MS, signal);
    }
    return undefined;
  }

  /** Makes the publications and the slot, unless the checkpoint has a position already. */
  private async begin(checkpoint: CaptureCheckpoint | undefined, signal: AbortSignal): Promise<Start> {
    if (checkpoint?.lsn !== undefined) return checkpoint as Start;
    const { database, slot } = this;
    const replication = this.replication as CaptureDatabase;
    // A slot is not active between its creation and its reading, so a lock keeps other workers from making it anew.
    const isFirst = (await replication.value(`SELECT pg_try_advisory_lock(hashtext('${slot}'))`)) === "t";
    if (!isFirst || captureCheckpoint(await this.context.stage.newest())?.lsn !== undefined) throw takenOver(slot);
    const server = await database.server();
    // No table is followed from a slot that the stage has no position of, so it has nothing that is needed.
    if (server.slots.some(({ name }) => name === slot)) await replication.query(`DROP_REPLICATION_SLOT ${slot}`);
    await this.publications.create(server.publications);
    const mapped = (await database.tables()).filter(({ table }) => this.targets.isMapped(table));
    await this.publications.publish(mapped, { hasSlot: false });
    const message = `Creating the replication slot ${slot}, once the source's open transactions have ended. It keeps WAL until \`stagemerge drop-slot\` removes it`;
    this.context.listen({ type: "notice", message });
    const giveUp = (): void => void replication.close();
    signal.addEventListener("abort", giveUp);
    const [created] = await replication
      .query(`CREATE_REPLICATION_SLOT ${slot} LOGICAL pgoutput NOEXPORT_SNAPSHOT`)
      .finally(() => signal.removeEventListener("abort", giveUp));
    const lsn = await database.value("SELECT $1::pg_lsn - '0/0'", [created?.[1]]);
    const { tables = {}, dropped, statements = 0 } = checkpoint ?? {};
    // On another server, the OIDs stand for other tables.
    return { lsn, tables: checkpoint?.system === this.system ? tables : {}, dropped, statements };
  }

  private async *follow(start: Start, signal: AbortSignal, end: bigint | undefined): AsyncIterable<Delivered[]> {
    const { tables, dropped, statements } = start;
    const { context, database, publications, targets } = this;
    const definitions = { tables, dropped, statements };
    const watch = new CatalogWatch(context.stage, database, publications, targets, definitions, this.report.bind(this));
    const decoder = new Decoder(watch, this.slot, BigInt(start.lsn), start.partial);
    const limit = REPLY_LIMITS.get(context.stage) ?? new ReplyLimit();
    REPLY_LIMITS.set(context.stage, limit);
    // What has cut off the stream may have left a query of the catalog hanging too.
    const onNoReply = (error: Error): void => void database.connection.client.connection.stream.destroy(error);
    this.stream = new ReplicationStream(this.replication as CaptureDatabase, this.slot, decoder.lsn, limit, onNoReply);
    // A loss that has been put right, as by a corrected URL, is taken out of the stage again.
    let last = { lsn: start.lost ? -1n : decoder.lsn, at: 0, definitions: watch.tables.definitions };
    this.reportTroubles(last.definitions);
    const reads = new ReadWatch(context, database);
    for (let isOver = false; !isOver && !signal.aborted; ) {
      const messages = await this.stream.next(signal);
      if (messages.length > 0) context.watch?.hear();
      await decoder.decode(messages);
      if (decoder.isBetween && !signal.aborted) {
        await watch.advance(decoder.lsn);
        decoder.addSteps();
        const passed = await reads.passedAt(decoder.lsn);
        decoder.isAwaited ||= passed !== undefined;
        isOver = end !== undefined && decoder.lsn >= end && watch.hasCaughtUp && !reads.isWaiting;
        const isDue = isOver || decoder.isAwaited || performance.now() - last.at >= HEARTBEAT_MS;
        if ((isDue && decoder.lsn > last.lsn) || decoder.isAwaited) decoder.addHeartbeat(passed);
      }
      const records: Delivered[] = decoder.takeRecords();
      const newest = records.at(-1);
      if (!newest) continue;
      // Loads wait for their tables to be in the checkpoint.
      const isRedefined = newest.definitions !== last.definitions;
      if (isRedefined) this.reportTroubles(newest.definitions);
      if (isRedefined || decoder.isAwaited) newest.isUrgent = true;
      decoder.isAwaited = false;
      last = { lsn: newest.lsn, at: performance.now(), definitions: newest.definitions };
      yield records;
    }
  }

  private reportTroubles({ tables }: Definitions): void {
    for (const trouble of Object.values(tables).flatMap((table) => [table.trouble, leftOutColumns(table)]))
      if (trouble) this.report(trouble);
  }

  private report({ message, fix }: Trouble): void {
    const reported = REPORTED.get(this.context.stage) ?? new Set();
    if (reported.has(message)) return;
    REPORTED.set(this.context.stage, reported.add(message));
    this.context.listen({ type: "notice", message: withFix({ message, fix }) });
  }
}

type Start = Omit<CaptureCheckpoint, "system"> & { lsn: string };

/** A record that leaves the checkpoint as it is. */
function recordAt(checkpoint: CaptureCheckpoint | undefined): CaptureRecord | undefined {
  if (checkpoint?.lsn === undefined) return undefined;
  const { lsn, partial, tables, dropped, statements } = checkpoint;
  const definitions = { tables, dropped, statements };
  return {
    place: "",
    text: "",
    changes: [],
    lsn: BigInt(lsn),
    commit: partial?.commit,
    count: partial?.changes ?? 0,
    definitions,
  };
}

function takenOver(slot: string): StagemergeError {
  return new StagemergeError("transient", `Another worker has read the slot ${slot} meanwhile`, {
    fix: "Nothing is lost or doubled. The reading goes on from that worker's checkpoint.",
  });
}
