import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { isFull } from "../support/size.js";
import type { Arena } from "./arena.js";
import type { Caught } from "./crew.js";
import type { Dice } from "./dice.js";
import { type Fault, freeze, kill, LAKE_STEPS, MOMENTS } from "./faults.js";

type LakeStep = keyof typeof LAKE_STEPS;

/** One worker's commit waits until the other tries the same version of that table. Then both go through. */
function race(arena: Arena): Fault {
  const nextCommit = (): Promise<Caught> => arena.catch("before", LAKE_STEPS["Delta commit"]);
  const tableOf = ({ request }: Caught): string => request.replace(/_delta_log.*/, "");
  const strike = async (): Promise<void> => {
    // The first may only be repeating a commit that is made already, and the other then tries a later version.
    for (let hasRaced = false; !hasRaced; ) {
      const first = await nextCommit();
      first.seat.worker.signal("SIGSTOP");
      let second = await nextCommit();
      for (; second.seat === first.seat || tableOf(second) !== tableOf(first); second = await nextCommit())
        second.release();
      first.seat.worker.signal("SIGCONT");
      first.release();
      second.release();
      hasRaced = second.request === first.request;
    }
  };
  return { kind: "race for a commit", detail: "", strike };
}

function brokenRequest(arena: Arena, moment: "before" | "after", step: LakeStep): Fault {
  const strike = async (): Promise<void> => (await arena.catch(moment, LAKE_STEPS[step])).release("drop");
  return { kind: moment === "after" ? "lost reply" : "store error", detail: step, strike };
}

function lostCache(arena: Arena, step: LakeStep): Fault {
  const strike = async (): Promise<void> => {
    for (let isRemoved = false; !isRemoved; ) {
      const { seat, release } = await arena.catch("before", LAKE_STEPS[step]);
      const cache = readdirSync(seat.folder).filter((name) => name.startsWith("stagemerge-cache-"));
      for (const name of cache) rmSync(join(seat.folder, name), { recursive: true, maxRetries: 5 });
      isRemoved = cache.length > 0;
      release();
    }
  };
  return { kind: "cache removed", detail: `before ${step}`, strike };
}

export function lakeFaults(arena: Arena, dice: Dice): Fault[] {
  // A log checkpoint takes twenty commits to come.
  const steps = (Object.keys(LAKE_STEPS) as LakeStep[]).filter((step) => isFull || step !== "log checkpoint");
  return [
    ...steps.flatMap((step) => (isFull ? MOMENTS : [dice.pick(MOMENTS)]).map((moment) => kill(arena, moment, step))),
    freeze(arena, "before", dice.pick<LakeStep>(["data file", "Delta commit"])),
    race(arena),
    race(arena),
    brokenRequest(arena, "after", "Delta commit"),
    brokenRequest(arena, dice.pick(MOMENTS), dice.pick(steps)),
    lostCache(arena, dice.pick<LakeStep>(["deletion vector", "Delta commit"])),
  ];
}
