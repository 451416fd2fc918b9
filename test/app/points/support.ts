import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import type { Point, SettingsInput } from "../../../src/index.js";
import type { Lab } from "../../support/lab.js";
import { BANK_MAP, type Bank, numberOf, TOTAL, totalSql } from "../../support/transfers.js";
import { WorkerLab } from "../../support/worker.js";

export function bankLab(settings: SettingsInput = {}): WorkerLab {
  return new WorkerLab({
    map: BANK_MAP,
    ...settings,
    monitor: { port: "off", ...settings.monitor },
    stage: { rollInterval: "3m", ...settings.stage },
  });
}

export function pointsOf(lab: Lab) {
  return lab.use((stagemerge) => stagemerge.points());
}

export async function newestTime(lab: Lab): Promise<string | null | undefined> {
  return (await pointsOf(lab)).points[0]?.time;
}

/** The total without a point. */
export function latestTotal(lab: Lab): Promise<number> {
  return lab.use(async (stagemerge) => numberOf(await stagemerge.query(totalSql())));
}

/** Checks that a consistent query has the whole total, and gives the time of its point. */
export function consistentTime(lab: Lab, sql = totalSql()): Promise<string | null | undefined> {
  return lab.use(async (stagemerge) => {
    const result = await stagemerge.query(sql, { consistent: true });
    expect(await numberOf(result)).toBe(TOTAL);
    return result.point?.time;
  });
}

/** Collects every point that the table of points has ever had, from its commits. Old ones expire, so call it often. */
export class Published {
  readonly points = new Map<string, Point>();

  constructor(private readonly lab: Lab) {}

  collect(): Point[] {
    const folder = join(this.lab.folder, "lake/bronze/stagemerge/points/_delta_log");
    const read = <Result>(work: () => Result): Result | undefined => {
      try {
        return work();
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
      }
    };
    for (const name of read(() => readdirSync(folder))?.filter((one) => /^\d+\.json$/.test(one)) ?? []) {
      const [line = "{}"] = read(() => readFileSync(join(folder, name), "utf8").split("\n")) ?? [];
      const rows: Record<string, string>[] = JSON.parse(line).commitInfo?.stagemerge?.rows ?? [];
      for (const number of new Set(rows.map(({ point }) => point))) {
        const own = rows.filter(({ point }) => point === number);
        const versions = Object.fromEntries(own.map(({ table_name, version }) => [table_name, Number(version)]));
        const point = { number: Number(number), time: own[0]?.source_time ?? null, versions };
        this.points.set(JSON.stringify(point), { ...point, publishedAt: "", leftOut: {} });
      }
    }
    return [...this.points.values()];
  }

  /** Returns how many there were. */
  async expectRight(bank: Bank): Promise<number> {
    const points = this.collect();
    await this.lab.use(async (stagemerge) => {
      for (const point of points) await bank.expectRight(stagemerge, point);
    });
    return points.length;
  }
}
