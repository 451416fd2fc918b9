import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import { messageOf, StagemergeError, withFix } from "../../model/errors.js";
import type { PipelineEvent } from "../../model/events.js";
import type { ReadingWatch } from "../../model/reading-watch.js";
import type { Store } from "../../model/store.js";
import type { TableName } from "../../model/table-name.js";
import { withSettingsAdvice } from "../../settings/settings-advice.js";
import { NumberedLog } from "../../storage/stores/numbered-log.js";
import type { StageContext } from "../open-stage.js";
import type { TableStatus } from "../operations/status.js";
import { describePart, type Health, type PartHealth } from "./health.js";
import { probeInterval, servicesOf } from "./probes.js";
import { type Fault, Service, type ServiceDefinition, type ServiceListener } from "./service.js";
import { SourceSilence } from "./source-silence.js";
import { recordWarnings, STAGE, slotHealth } from "./stage-health.js";
import type { StageSummary } from "./stage-reader.js";
import {
  deleteWorkerRecord,
  type Ending,
  readWorkerRecords,
  recordable,
  type WorkerRecord,
  writeWorkerRecord,
} from "./worker-records.js";
import { isLive, isObsolete, isStream, judgeWorkers } from "./workers.js";

/** What a worker says holds for three `monitor.refresh` pauses and this much longer, since folding can delay it. */
const GRACE_MS = 30_000;

/** A table that has waited for so long is a reason to ask its engine. */
const WAITED_MS = 10_000;

const STAGE_FIX = "Check that `stage.url` can be reached from the worker. `stagemerge doctor` tries it.";

/** A worker's health. It watches the worker's services, and keeps the worker's record in the stage. */
export class WorkerHealth {
  private readonly identity = { id: randomUUID(), name: `${process.pid}@${hostname()}`, startedAt: isoNow() };
  private readonly stopping = new AbortController();
  private readonly stage: Service;
  private readonly services: Service[];
  private readonly silences = new Map<string, SourceSilence>();
  private summary: StageSummary | undefined;
  private others: WorkerRecord[] = [];
  /** When the reading of the stage began that is under way. */
  private readingSince: number | undefined;
  private readFault: Fault | undefined;
  private stoppedLoad: PartHealth | undefined;
  private ending: Ending | undefined;
  private recordDueAt = 0;
  private writing: Promise<void> = Promise.resolve();

  /** `store` is the stage's, without retries, which would hide an outage. */
  constructor(
    private readonly context: StageContext,
    private readonly store: Store,
    private readonly onChange: () => void,
  ) {
    const listener: ServiceListener = {
      onChange: (part) => this.announce(part),
      onSilence: (part) => part.level === "down" && this.warn(part),
    };
    const everyMs = probeInterval(context.settings);
    const checks = { probe: () => this.probeStage(), otherFault: () => this.faultOfReading() };
    this.stage = new Service({ ...STAGE, ...checks, everyMs, fix: STAGE_FIX }, listener);
    const others = servicesOf(context.settings, () => this.sparkHasWork());
    this.services = [this.stage, ...others.map((definition) => new Service(this.withSilence(definition), listener))];
  }

  start(): void {
    setMaxListeners(0, this.stopping.signal);
    for (const service of this.services) void service.watch(this.stopping.signal);
  }

  /** The health of the whole pipeline, with the other workers as they were at the last reading of the stage. */
  health(): Health {
    const { summary } = this;
    const now = Date.now();
    const own = this.record();
    const { services, workerUntil } = judgeWorkers([own, ...this.others], now);
    // Whatever the others reach, all that this worker shows rests on its own stage.
    const shared = services.map((part) => (part.kind === "stage" ? (own.services[0] as PartHealth) : part));
    if (!summary) return { services: shared, tables: [], workerUntil };
    const ofStage = [...(summary.slot ? [slotHealth(summary.slot)] : []), ...recordWarnings(summary)];
    return { services: [...shared, ...ofStage], tables: summary.tables.map((table) => aged(table, now)), workerUntil };
  }

  /** What keeps this worker from bringing changes to the tables, whatever other workers can do. A silent source does not. */
  obstacles(): PartHealth[] {
    const slot = this.summary?.slot;
    const parts = [...this.record().services, ...(slot ? [slotHealth(slot)] : [])];
    return parts.filter(({ kind, level, state }) =>
      kind === "stage" ? level !== "ok" : level === "down" && state !== "silent",
    );
  }

  watchOf(source: string): ReadingWatch | undefined {
    return this.silences.get(source);
  }

  /** `source` names the source whose reading has brought the event. */
  listen(event: PipelineEvent, source?: string): void {
    if (event.type === "notice" && event.failedLoad) this.noteStoppedLoad(event.failedLoad);
    const table = event.type === "merged" || event.type === "retrying" ? event.table : undefined;
    const service = table ? this.engineOf(table) : this.find("source", source);
    if (event.type === "merged" || event.type === "staged") service?.callWorked();
    else if (event.type === "retrying" && service) service.callFailed(event.error);
  }

  beginsReading(): void {
    this.readingSince = Date.now();
  }

  hasRead(summary: StageSummary): void {
    const isFirst = !this.summary;
    [this.summary, this.readingSince, this.readFault] = [summary, undefined, summary.lostStage];
    if (isFirst || !this.ending) this.see(summary.workers);
    if (isFirst) this.recordSoon();
    this.stage.health();
  }

  couldNotRead(error: unknown): void {
    const fix = (error instanceof StagemergeError && error.fix) || STAGE_FIX;
    this.readingSince = undefined;
    this.readFault = { message: `The stage cannot be read: ${messageOf(error)}`, fix };
    this.stage.health();
  }

  /** Stops watching, and records how the worker has ended. Without that record, its promise just runs out. */
  async end(ending: Ending, lastReading: Promise<void>): Promise<void> {
    this.ending = ending;
    this.stopping.abort();
    if (!this.summary) await lastReading;
    // Workers are often stopped together, and the last word on the freshness table must know of them all.
    const signOff = this.writeRecord().then(async () => this.see(await readWorkerRecords(this.store)));
    await Promise.all([signOff.catch(() => {}), lastReading]);
  }

  private see(records: WorkerRecord[]): void {
    this.others = records.filter(({ id }) => id !== this.identity.id);
    for (const silence of this.silences.values()) silence.learn(this.others);
  }

  private withSilence(definition: ServiceDefinition): ServiceDefinition {
    if (!isStream(definition)) return definition;
    const own = (): PartHealth | undefined => this.find("source", definition.name)?.health();
    const silence = new SourceSilence(definition.name, this.context.settings.monitor.maxSilence, {
      isHeldUp: () => !this.summary || this.stage.health().state === "down" || own()?.state === "down",
      onEnd: own,
    });
    this.silences.set(definition.name, silence);
    return { ...definition, otherFault: () => silence.fault() };
  }

  private record(): WorkerRecord {
    const { ending, identity, summary } = this;
    const now = Date.now();
    const services = this.services.map((service): PartHealth => {
      const part = service.health();
      part.fix &&= withSettingsAdvice(part.fix, this.context.settings);
      if (isStream(part)) part.heardAt = this.silences.get(part.name)?.heardAt;
      const isUnread = part.kind === "stage" && part.level === "ok" && !summary;
      return isUnread ? { ...part, state: "being checked", level: "busy" } : part;
    });
    if (this.stoppedLoad) services.push(this.stoppedLoad);
    const until = new Date(ending ? now : now + this.promiseMs).toISOString();
    return { ...identity, at: new Date(now).toISOString(), until, ending, services };
  }

  private get promiseMs(): number {
    return 3 * this.context.settings.monitor.refresh + GRACE_MS;
  }

  /** Writing the record is part of the probe, which so notices a stage that is full or read-only. */
  private async probeStage(): Promise<void> {
    await new NumberedLog(this.store, "manifests").newestNumber();
    if (performance.now() < this.recordDueAt || this.ending) return;
    this.recordDueAt = performance.now() + this.context.settings.monitor.refresh;
    await this.writeRecord().catch((error: unknown) => {
      this.recordDueAt = 0;
      throw error;
    });
  }

  /** One write at a time, so that none overtakes the last. A stage that is not this worker's to use gets none. */
  private writeRecord(): Promise<void> {
    const write = async (): Promise<void> => {
      const { summary, store, others } = this;
      if (!summary || summary.lostStage) return;
      const [own, now] = [this.record(), Date.now()];
      await writeWorkerRecord(store, own);
      const live = [own, ...others.filter((record) => isLive(record, summary.at))];
      const obsolete = others.filter((record) => !live.includes(record) && isObsolete(record, live, now));
      for (const record of obsolete) await deleteWorkerRecord(store, record);
    };
    this.writing = this.writing.then(write, write);
    return this.writing;
  }

  private faultOfReading(): Fault | undefined {
    const isLate = this.readingSince !== undefined && Date.now() > this.readingSince + this.promiseMs;
    return this.readFault ?? (isLate ? { message: "Reading it has not ended in time", fix: STAGE_FIX } : undefined);
  }

  private announce(part: PartHealth): void {
    if (this.ending) return;
    if (part.state === "down") this.warn(part);
    else if (part.state === "silent")
      this.context.listen({
        type: "notice",
        message: withFix({ message: `${describePart(part)}: ${part.cause}`, fix: part.fix }),
      });
    else if (part.lastOutage?.to === part.since && part.level === "ok")
      this.context.listen({ type: "notice", message: `${describePart(part)} again` });
    this.recordSoon();
    this.onChange();
  }

  /** The first stands for all. */
  private noteStoppedLoad(error: StagemergeError): void {
    const { message, fix = "" } = recordable(error);
    this.stoppedLoad ??= {
      kind: "load",
      name: "initial",
      title: "an initial load",
      state: "stopped",
      level: "warning",
      since: isoNow(),
      cause: message,
      fix: `${fix} The load is tried again when a worker starts.`.trim(),
    };
    this.recordSoon();
  }

  private recordSoon(): void {
    this.recordDueAt = 0;
    this.stage.hurry();
  }

  private warn(part: PartHealth): void {
    const error = new StagemergeError("transient", `${describePart(part)}: ${part.cause}`, { fix: part.fix ?? "" });
    this.context.listen({ type: "retrying", error });
  }

  private sparkHasWork(): boolean {
    const spark = this.find("engine", "spark");
    const isWaiting = ({ table, state, waitingSince }: TableStatus): boolean =>
      state === "behind" && Date.now() - Date.parse(waitingSince ?? "") > WAITED_MS && this.engineOf(table) === spark;
    return spark?.hasFailingCalls || (this.summary?.tables.some(isWaiting) ?? false);
  }

  private engineOf(table: TableName): Service | undefined {
    return this.find("engine", this.context.binding.engineOf(table));
  }

  private find(kind: PartHealth["kind"], name: string | undefined): Service | undefined {
    return this.services.find(({ definition }) => definition.kind === kind && definition.name === name);
  }
}

/** Lag grows between two readings of the stage too. */
function aged(table: TableStatus, now: number): TableStatus {
  const waited = table.waitingSince ? Math.round((now - Date.parse(table.waitingSince)) / 1000) : 0;
  return waited > table.lagSeconds ? { ...table, lagSeconds: waited } : table;
}

function isoNow(): string {
  return new Date().toISOString();
}
