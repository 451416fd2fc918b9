import { spawnSync } from "node:child_process";
import { expect, onTestFinished } from "vitest";
import { type Monitor, startMonitor } from "../../../src/app/monitor/monitor.js";
import { load } from "../../../src/app/operations/load.js";
import type { PipelineEvent } from "../../../src/model/events.js";
import { CheckLog, type CheckRecord, type Drift } from "../../../src/pipeline/commit/check-log.js";
import type { MergeContext } from "../../../src/pipeline/commit/merge-context.js";
import { type Lab, ogg } from "../../support/lab.js";

export const LONG_POLL = { timeout: 60_000 };

/** Any free port, and no long waits. */
export const QUICK = { port: 0, refresh: "100ms" } as const;

/** A monitor of the lab's stage, which hears of what `load` does as it would from a worker. */
export async function watched(lab: Lab, change = (context: MergeContext) => context) {
  let monitor: Monitor | undefined;
  const listen = (event: PipelineEvent) => {
    lab.events.push(event);
    monitor?.listen(event);
  };
  const opened = await (await lab.open()).withEngine();
  // The map asks this stage for its tables, also where `change` puts another in its place.
  await opened.stage.newest();
  const context = change({ ...opened, listen });
  monitor = await startMonitor(context, context.stage.store);
  const { url = "", close } = monitor;
  let closing: Promise<void> | undefined;
  const stop = (how: "stopped" | "finished" = "finished") => (closing ??= close({ how }));
  onTestFinished(() => stop());
  const get = async (path: string) => (await fetch(url + path)).text();
  return {
    url,
    context,
    get,
    stop,
    hear: (source: string) => monitor?.watchOf(source)?.hear(),
    load: (...records: (object | string)[]) => load(context, [lab.write(records)], {}),
    untilMetric: (line: string) => expect.poll(() => get("metrics"), LONG_POLL).toContain(`\n${line}\n`),
  };
}

export function insert(name: string, pos: number, after: object = { ID: pos }) {
  return ogg("I", pos, { table: `SHOP.${name}`, after });
}

/** A record that holds its table. */
export function keyless(name: string, pos: number) {
  return { ...insert(name, pos), primary_keys: undefined };
}

export function recordChecks({ stage }: Pick<MergeContext, "stage">, name: string, record: CheckRecord) {
  return new CheckLog(stage.store, `bronze.shop.${name}`).update(() => record);
}

export function driftIn(name: string, keys = ["ID=4711"]): Drift {
  const [message, fix] = [`bronze.shop.${name} differs`, `Run \`stagemerge verify bronze.shop.${name} --repair\`.`];
  return { at: "2026-03-01T11:00:00.000Z", foundBy: "database", message, keys, fix };
}

export function notices({ events }: Lab): string[] {
  return events.flatMap((event) => (event.type === "notice" ? [event.message] : []));
}

/** The path of a program on PATH; empty if there is none. */
export function which(program: string): string {
  return spawnSync("which", [program], { encoding: "utf8" }).stdout?.trim() ?? "";
}
