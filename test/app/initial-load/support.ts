import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach } from "vitest";
import { type SnapshotOptions, snapshot } from "../../../src/app/initial-load/snapshot.js";
import { type Difference, type VerifyOptions, verify } from "../../../src/app/verify/verify.js";
import { runWorker } from "../../../src/app/worker/run-worker.js";
import type { PipelineEvent, SettingsInput } from "../../../src/index.js";
import { Lab } from "../../support/lab.js";
import { type Postgres, startPostgres } from "../../support/postgres.js";

export const ITEM = "bronze.shop.item";

/** One server for the suite, with an empty schema SHOP for each test. */
export function usePostgres(): Postgres {
  const postgres = {} as Postgres;
  beforeAll(async () => void Object.assign(postgres, await startPostgres()));
  beforeEach(async () => void (await postgres.query('DROP SCHEMA IF EXISTS "SHOP" CASCADE; CREATE SCHEMA "SHOP"')));
  afterAll(() => postgres.stop());
  return postgres;
}

/** Every few rows are a chunk, and a batch. */
export function inSmallSteps({ url }: Postgres, settings: SettingsInput = {}): SettingsInput {
  return { stage: { maxBytes: "2KB" }, ...settings, source: { database: { url, chunkRows: 10 }, ...settings.source } };
}

export class LoadLab extends Lab {
  file(name: string, content: string | Uint8Array): string {
    writeFileSync(join(this.folder, name), content);
    return join(this.folder, name);
  }

  /** Has a worker commit these records from a watched folder, which makes that a stream that goes on. */
  async startStream(...records: object[]): Promise<void> {
    const url = join(this.folder, "in");
    mkdirSync(url);
    this.write(records, "in/first.jsonl");
    await this.use(({ settings }) =>
      runWorker({ ...settings, source: { folder: { url, cutOffAfter: 1000 } } }, { maxEvents: records.length }),
    );
  }

  /** `onEvent` may stop the run. */
  trySnapshot(options: SnapshotOptions = {}, onEvent?: (event: PipelineEvent, stop: () => void) => void) {
    const stopping = new AbortController();
    return this.use(async (stagemerge) => {
      const context = await stagemerge.withEngine();
      const listen = (event: PipelineEvent): void => {
        context.listen(event);
        onEvent?.(event, () => stopping.abort());
      };
      return snapshot({ ...context, listen }, { ...options, signal: stopping.signal });
    });
  }

  async snapshot(options: SnapshotOptions = {}) {
    const { tables, errors } = await this.trySnapshot(options);
    if (errors[0]) throw errors[0];
    return tables;
  }

  /** Stops once this many batches of rows are staged. The batch before them announces the tables. */
  async snapshotPart(batches: number, options: SnapshotOptions = {}) {
    let left = batches;
    const { tables, errors } = await this.trySnapshot(options, (event, stop) => {
      if (event.type === "staged" && event.changes > 2 && --left === 0) stop();
    });
    if (errors[0]) throw errors[0];
    return tables;
  }

  async verify(options: VerifyOptions = {}, table = ITEM) {
    const differences: Difference[] = [];
    const onDifference = (difference: Difference): void => void differences.push(difference);
    const result = await this.use(async (one) => verify(await one.withEngine(), table, { ...options, onDifference }));
    return { ...result, differences: differences.sort((a, b) => JSON.stringify(a).localeCompare(JSON.stringify(b))) };
  }

  async differences(options: VerifyOptions = {}, table = ITEM): Promise<Difference[]> {
    return (await this.verify(options, table)).differences;
  }
}
