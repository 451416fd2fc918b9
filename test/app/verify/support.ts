import { passLog } from "../../../src/app/verify/table-pass.js";
import type { SettingsInput, VerifyOptions } from "../../../src/index.js";
import { ogg } from "../../support/lab.js";
import type { Postgres } from "../../support/postgres.js";
import { until, WorkerLab } from "../../support/worker.js";
import { ITEM } from "../initial-load/support.js";

export const TABLE = '"SHOP"."ITEM"';

let position = 0;

/** GoldenGate's record of a change, which by default is committed now. */
export function record(operation: string, fields: object, at = new Date()) {
  return ogg(operation, ++position, { op_ts: at.toISOString().replace("T", " ").replace("Z", "000"), ...fields });
}

export const upTo = (last: number) => Array.from({ length: last }, (_, index) => index + 1);

/** A lab with the database and no stream. Its worker loads nothing by itself. */
export function labOn({ url }: Pick<Postgres, "url">, settings: SettingsInput = {}, streamLag = "200ms") {
  const database = { url, initialLoad: false, verify: { streamLag, rowsPerSecond: 100_000 } };
  return new WorkerLab({ ...settings, source: { database } });
}

export async function loaded(lab: WorkerLab) {
  const [error] = (await lab.use((stagemerge) => stagemerge.snapshot())).errors;
  if (error) throw error;
  return lab;
}

/** Creates ITEM with the rows (1, 'n1', 1) and so on. */
export function createItems(postgres: Postgres, rows: number) {
  return postgres.query(`CREATE TABLE ${TABLE} ("ID" int PRIMARY KEY, "NAME" text, "N" int);
    INSERT INTO ${TABLE} SELECT id, 'n' || id, id FROM generate_series(1, ${rows}) id`);
}

export const withStream = (lab: WorkerLab) => Object.assign(lab.settings.source, { folder: "in" }) && lab;
export const statusOf = async (lab: WorkerLab) => (await lab.use((stagemerge) => stagemerge.status()))[0];
export const verifyIn = (lab: WorkerLab, options?: VerifyOptions) =>
  lab.use((stagemerge) => stagemerge.verify(ITEM, options));

/** Runs a worker until it has been through ITEM or has refused to. Gives the status, and what the worker said. */
export async function afterPass(lab: WorkerLab) {
  const log = passLog((await lab.open()).context.stage.store, ITEM);
  const worker = lab.start();
  const said = () => worker.events.flatMap((event) => (event.type === "notice" ? [event.message] : [])).join("\n");
  await until(async () => (await log.newest())?.isOver === true || said().includes("could not be compared"), 20_000);
  await worker.stop();
  return { ...(await statusOf(lab)), said: said() };
}
