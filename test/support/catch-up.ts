import type { WorkerOptions } from "../../src/app/worker/run-worker.js";
import type { SettingsInput } from "../../src/settings/settings.js";
import { WorkerLab } from "./worker.js";

/** A lab in which a run that waited for its roll would outlast the test. */
export class SlowLab extends WorkerLab {
  constructor({ stage, ...settings }: SettingsInput = {}) {
    super({ stage: { rollInterval: "1h", ...stage }, ...settings });
  }
}

/** Runs a worker until it has caught up, and gives the messages of its errors. */
export async function catchUp(lab: WorkerLab, options: WorkerOptions = {}): Promise<string[]> {
  const { errors } = await lab.start({ ...options, untilCaughtUp: true }).result;
  return errors.map(({ message }) => message);
}
