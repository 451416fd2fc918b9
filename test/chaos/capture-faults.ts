import { until } from "../support/worker.js";
import type { CaptureArena, Servers } from "./capture-arena.js";
import { TIMEOUT_MS } from "./crew.js";
import type { Dice } from "./dice.js";
import { type Fault, freeze, kill, MOMENTS, STEPS, type Step } from "./faults.js";
import type { Moment } from "./relay.js";

const STAGE: Step[] = ["batch file", "manifest", "folded file", "plan", "done record"];
const POSTGRESQL: Step[] = ["PostgreSQL's rows", "PostgreSQL's mark", "PostgreSQL's new column"];
const CASSANDRA: Step[] = ["Cassandra's rows", "Cassandra's mark", "Cassandra's refill", "Cassandra's new column"];

const KINDS = { source: "source killed", postgresql: "PostgreSQL copy killed", cassandra: "Cassandra killed" };

/** While a copy's database is down, the workers must make this many merges. */
const MERGES_IN_OUTAGE = 8;

/** The server comes back once a worker has missed it, or, if it holds a copy, once the merges have gone on without it. */
function crash(arena: CaptureArena, name: keyof Servers, moment: Moment, step: Step): Fault {
  const [event, count] = name === "source" ? ["retrying", 1] : ["merged", MERGES_IN_OUTAGE];
  const strike = async (): Promise<void> => {
    const { release } = await arena.catch(moment, STEPS[step]);
    const before = arena.events(event).length;
    await arena.servers[name]?.kill();
    release();
    await until(() => arena.events(event).length >= before + count, TIMEOUT_MS);
    await arena.servers[name]?.restart();
  };
  return { kind: KINDS[name], detail: `${moment} ${step}`, strike };
}

/** As when the machine fails that they all run on. */
function crashAll(arena: CaptureArena, step: Step): Fault {
  const strike = async (): Promise<void> => {
    const { release } = await arena.catch("after", STEPS[step]);
    const restarts = Object.values(arena.servers).map((server) => server?.restart());
    await Promise.all([...restarts, ...arena.seats.map((seat) => arena.replace(seat))]);
    release("drop");
  };
  return { kind: "everything killed", detail: `after ${step}`, strike };
}

/** Makes the source do what leads to a step that is otherwise rare. */
function provoked({ workload }: CaptureArena, step: Step, fault: Fault): Fault {
  const strike = (): Promise<void> => {
    if (step.endsWith("new column")) workload.addColumn("item");
    if (step.endsWith("refill")) workload.truncate();
    if (step === "read of a load") workload.addTable();
    return fault.strike();
  };
  return { ...fault, strike };
}

/** The first worker dies with a slot that the stage has no position of, and the second in a load. */
export function openingFaults(arena: CaptureArena): Fault[] {
  return [kill(arena, "after", "new slot"), provoked(arena, "read of a load", kill(arena, "after", "read of a load"))];
}

/** One fault of each kind that needs no Cassandra and no long wait. */
export function shortCaptureFaults(arena: CaptureArena): Fault[] {
  return [
    kill(arena, "after", "manifest"),
    provoked(arena, "PostgreSQL's new column", kill(arena, "after", "PostgreSQL's new column")),
    freeze(arena, "before", "manifest"),
    crash(arena, "source", "before", "manifest"),
    crash(arena, "postgresql", "after", "PostgreSQL's mark"),
  ];
}

export function captureFaults(arena: CaptureArena, dice: Dice): Fault[] {
  const at = (step: Step, make: (arena: CaptureArena, moment: Moment, step: Step) => Fault): Fault =>
    provoked(arena, step, make(arena, dice.pick(MOMENTS), step));
  const crashAt = (step: Step, name: keyof Servers): Fault => at(step, (_, moment) => crash(arena, name, moment, step));
  return [
    ...[...STAGE, ...POSTGRESQL, ...CASSANDRA].map((step) => at(step, kill)),
    at("read of a load", dice.pick([kill, freeze])),
    at("manifest", freeze),
    ...[STAGE, POSTGRESQL, CASSANDRA, CASSANDRA].map((steps) => at(dice.pick(steps), freeze)),
    crashAt(dice.pick(STAGE), "source"),
    crashAt(dice.pick<Step>(["manifest", "read of a load"]), "source"),
    crashAt(dice.pick(POSTGRESQL), "postgresql"),
    crashAt("PostgreSQL's mark", "postgresql"),
    crashAt(dice.pick(CASSANDRA), "cassandra"),
    crashAt("Cassandra's mark", "cassandra"),
    crashAll(arena, dice.pick<Step>(["manifest", "PostgreSQL's mark", "Cassandra's mark"])),
  ];
}
