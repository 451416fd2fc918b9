import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { TableLog } from "../../src/pipeline/commit/table-log.js";
import { Stage } from "../../src/pipeline/stage/stage.js";
import { FolderStore } from "../../src/storage/stores/folder-store.js";
import type { StorageFault } from "../support/object-storage.js";
import { isFull } from "../support/size.js";
import { until } from "../support/worker.js";
import type { Arena } from "./arena.js";
import { type Crew, type Seat, TIMEOUT_MS } from "./crew.js";
import { Dice } from "./dice.js";
import type { Moment } from "./relay.js";

/** `npm run chaos` is the full form. The seed fixes the changes and the faults, but not the workers' timing. */
export const seed = process.env.CHAOS_SEED ?? (isFull ? String(Date.now()) : "1");
export const limit = { timeout: (isFull ? 90 : 30) * 60_000 };

/** `strike` returns only when the fault has really been met. */
export interface Fault {
  kind: string;
  detail: string;
  strike(): Promise<void>;
}

/** The writes of the commit protocol, in its order. */
const STAGE_STEPS = {
  "batch file": /^PUT batches\//,
  manifest: /^PUT manifests\//,
  fingerprint: /^PUT files\//,
  receipt: /^PUT receipts\//,
  "folded file": /^PUT tables\/.*\/folded\//,
  plan: /^PUT tables\/.*\/plans\//,
  "done record": /^PUT tables\/.*\/done\//,
  "clean-up": /^DELETE tables\/.*\/folded\//,
};

/** The writes of a commit to a lake on S3. */
export const LAKE_STEPS = {
  "data file": /^PUT \/.*\.stagemerge\.parquet/,
  "deletion vector": /^PUT \/.*deletion_vector/,
  "Delta commit": /^PUT \/.*_delta_log\/\d+\.json/,
  "log checkpoint": /^PUT \/.*\.checkpoint\.parquet/,
};

/** What a worker asks of a source that it captures, and of its copies' databases. */
const DATABASE_STEPS = {
  "new slot": /^source .*CREATE_REPLICATION_SLOT/s,
  "read of a load": /^source .*TO STDOUT/s,
  "PostgreSQL's rows": /^postgresql .*FROM STDIN/s,
  "PostgreSQL's mark": /^postgresql .*"stageId"/s,
  "PostgreSQL's new column": /^postgresql .*ADD COLUMN/s,
  "Cassandra's rows": /^cassandra .*written by/s,
  "Cassandra's mark": /^cassandra .*"stageId"/s,
  "Cassandra's refill": /^cassandra .*"isFilling"/s,
  "Cassandra's new column": /^cassandra .*ALTER TABLE/s,
};

export const STEPS = { ...STAGE_STEPS, ...LAKE_STEPS, ...DATABASE_STEPS };

export type Step = keyof typeof STEPS;

export const MOMENTS = ["before", "after"] as const;
const EVERY_STEP = Object.keys(STAGE_STEPS) as Step[];

export function kill(arena: Crew, moment: Moment, step: Step): Fault {
  const strike = async (): Promise<void> => {
    const { seat, release } = await arena.catch(moment, STEPS[step]);
    await arena.replace(seat);
    release("drop");
  };
  return { kind: "kill -9", detail: `${moment} ${step}`, strike };
}

/** The worker wakes once the other has taken over every source and every table. Its request arrives only then. */
export function freeze(arena: Crew, moment: Moment, step: Step): Fault {
  const strike = async (): Promise<void> => {
    const { seat, release } = await arena.catch(moment, STEPS[step]);
    seat.worker.signal("SIGSTOP");
    const { log } = (arena.seats.find((other) => other !== seat) as Seat).worker;
    const start = log.length;
    await until(() => arena.hasTakenOver(log.slice(start)), TIMEOUT_MS);
    seat.worker.signal("SIGCONT");
    release();
  };
  return { kind: "frozen worker", detail: `${moment} ${step}`, strike };
}

function storeFault({ bucket }: Arena, kind: string, fault: StorageFault, pattern: RegExp, times = 1): Fault {
  const strike = (): Promise<void> =>
    new Promise((resolve) => {
      let left = times;
      bucket.faultFor = ({ operation, name }) => {
        if (left === 0 || !pattern.test(`${operation.toUpperCase()} ${name}`)) return undefined;
        if (--left === 0) resolve();
        return fault;
      };
    });
  return { kind, detail: `${fault} ×${times} at ${pattern.source}`, strike };
}

/** With a file size limit of 0, each write to the lake fails as on a full disk. */
function fullLake(arena: Arena): Fault {
  const limit = (size: string): void => {
    for (const { worker } of arena.seats) execFileSync("prlimit", ["--pid", `${worker.pid}`, `--fsize=${size}:`]);
  };
  const complaints = (): number => arena.events("retrying").filter(({ msg }) => /too large/i.test(msg)).length;
  const strike = async (): Promise<void> => {
    const before = complaints();
    limit("0");
    await until(() => complaints() > before, TIMEOUT_MS);
    limit("unlimited");
  };
  return { kind: "full disk", detail: "lake", strike };
}

/** The file is restored once its table is held for it. If it is never read, another is damaged. */
function damage(arena: Arena): Fault {
  const stage = new Stage(new FolderStore(arena.bucket.folder));
  const strike = async (): Promise<void> => {
    for (let isDetected = false; !isDetected; ) {
      const { request, release } = await arena.catch("after", STEPS["batch file"]);
      const name = request.slice("PUT ".length);
      const path = join(arena.bucket.folder, name);
      const sound = readFileSync(path);
      writeFileSync(path, Buffer.from(sound).fill("X", sound.length >> 1, (sound.length >> 1) + 4));
      release();
      const isHeld = (): boolean => arena.events("held").some(({ msg }) => msg.includes(name));
      // Its writer may die, give it up, lose the batch's number, or merge the batch from memory.
      const isPassedOver = async (): Promise<boolean> => {
        const manifest = await stage.manifests.get(Number(name.split("/")[1]));
        const entry = manifest?.entries.find(({ file }) => file.path === name);
        if (!entry) return manifest !== undefined;
        const done = await new TableLog(stage.store, entry.table).done.newest();
        return (done?.state.through ?? 0) >= entry.batch;
      };
      await until(() => isHeld() || isPassedOver(), TIMEOUT_MS);
      isDetected = isHeld();
      if (existsSync(path)) writeFileSync(path, sound);
    }
  };
  return { kind: "damaged staged file", detail: "", strike };
}

/** One of each fault that needs no Spark, and a kill before or after every step: both in the full form. */
export function embeddedFaults(arena: Arena, dice: Dice): Fault[] {
  const { redis } = arena;
  const client = redis.client();
  const anyStep = (): RegExp => STEPS[dice.pick(EVERY_STEP)];
  const atAnyStep = (kind: string, act: (seat: Seat) => Promise<unknown>): Fault => {
    const step = dice.pick(EVERY_STEP);
    const strike = async (): Promise<void> => {
      const { seat, release } = await arena.catch("after", STEPS[step]);
      release();
      await act(seat);
    };
    return { kind, detail: `after ${step}`, strike };
  };
  return [
    ...EVERY_STEP.flatMap((step) =>
      (isFull ? MOMENTS : [dice.pick(MOMENTS)]).map((moment) => kill(arena, moment, step)),
    ),
    freeze(arena, dice.pick(MOMENTS), dice.pick<Step>(["batch file", "manifest", "fingerprint"])),
    freeze(arena, dice.pick(MOMENTS), dice.pick<Step>(["folded file", "plan"])),
    freeze(arena, dice.pick(MOMENTS), "done record"),
    ...(["manifest", "plan", "done record"] as const).map((step) =>
      storeFault(arena, "lost reply", "lost-reply", STEPS[step]),
    ),
    storeFault(arena, "lost reply", "lost-reply", anyStep(), 6),
    storeFault(arena, "store error", dice.pick<StorageFault>(["error", "throttle", "reset"]), anyStep()),
    storeFault(arena, "store error", dice.pick<StorageFault>(["cut-body", "flipped-bit"]), /^GET .*\.parquet/),
    storeFault(arena, "store error", "error", /./, 40),
    storeFault(arena, "full disk", "full", /^PUT /, 10),
    fullLake(arena),
    damage(arena),
    atAnyStep("Redis flushed", () => client.flushall()),
    atAnyStep("Redis restarted", () => redis.kill().then(() => redis.start())),
    atAnyStep("SIGTERM", (seat) => arena.replace(seat, "SIGTERM")),
  ];
}

/** Strikes with the `opening` faults, then with those of each round in a seeded order. Says how many there were of each kind. */
export async function unleash(
  arena: Crew,
  seed: string,
  rounds: number,
  faultsOf: (dice: Dice) => Fault[],
  opening: Fault[] = [],
): Promise<Record<string, number>> {
  const dice = new Dice(`${seed} faults`);
  const faults = [opening, ...Array.from({ length: rounds }, () => dice.shuffled(faultsOf(dice)))].flat();
  const counts: Record<string, number> = {};
  for (const [index, { kind, detail, strike }] of faults.entries()) {
    if (isFull || process.env.CHAOS_LOG)
      console.log(`${new Date().toISOString().slice(11, 19)} ${index + 1}/${faults.length} ${kind} ${detail}`);
    await arena.whileChanging(strike()).catch((cause: unknown) => {
      throw new Error(`At fault ${index + 1}, ${kind} ${detail}`, { cause });
    });
    counts[kind] = (counts[kind] ?? 0) + 1;
    if (index + 1 === opening.length || (index + 1) % arena.checkEvery === 0) await arena.expectEqualTables();
  }
  await arena.expectEqualTables();
  return counts;
}
