// One backlog of WAL, which each contender reads again and again from a copy of the same replication slot.
import assert from "node:assert/strict";
import { cp, rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { scratchFolder } from "../cache.js";
import type { LoadReply, LoadRequest } from "../children/load.js";
import { secondsOf, type Timing } from "../contenders/contender.js";
import { startDebezium } from "../contenders/debezium.js";
import { EMBEDDED_TABLE } from "../contenders/own-tables.js";
import { type FilledPostgres, startFilledPostgres } from "../contenders/postgres.js";
import { checkTable } from "../contenders/python.js";
import { startChild } from "../contenders/stagemerge.js";
import { type Dataset, datasetOf } from "../dataset.js";
import { writeChangedRows } from "../workload/changes.js";
import { columnsOf } from "../workload/columns.js";
import { literal } from "../workload/duckdb.js";
import { changeCount, type Workload } from "../workload/history.js";
import { type Bench, describe, type Outcome, type Series, sample, seriesOf, workloadOf } from "./measure.js";

const TRANSACTION_CHANGES = 10;
/** Stays where the backlog begins. */
const FIRST_SLOT = "backlog";

export async function raceCapture(bench: Bench): Promise<Outcome> {
  const data = await datasetOf(workloadOf(bench, 1, { rows: 1_000_000, changes: 1_000_000 }));
  const debezium = await startDebezium();
  const server = await startFilledPostgres(data, { logical: true });
  try {
    const { slot, catchUp } = await loadTable(server, data);
    await writeBacklog(server, data.workload);
    const backlog = { port: server.port, slot, publication: slot, changes: changeCount(data.workload) };
    const fromTheStart = async <Result>(read: () => Promise<Result>): Promise<Result> => {
      await rewind(server, slot);
      return read();
    };
    const peek = `SELECT count(*) FROM pg_logical_slot_peek_binary_changes($1, NULL, NULL, 'proto_version', '1', 'publication_names', $2)`;

    // The JVM compiles its code in a run that is not counted.
    await fromTheStart(() => debezium.read(backlog));
    const runs = await sample(bench, async () => ({
      staged: await fromTheStart(() => catchUp({ paused: EMBEDDED_TABLE })),
      theirs: await fromTheStart(() => debezium.read(backlog)),
      merged: await fromTheStart(() => catchUp({})),
    }));
    const seriesFor = (name: string, part: "staged" | "theirs" | "merged"): Series => {
      const all = (field: keyof Timing): number[] => runs.map((run) => run[part][field]);
      return { ...seriesOf(name, "s", all("seconds")), beside: [seriesOf("its own CPU", "s", all("cpuSeconds"))] };
    };
    const staged = seriesFor("stagemerge, until staged", "staged");
    const merged = seriesFor("stagemerge, until merged", "merged");
    const theirs = seriesFor("Debezium, to a file", "theirs");
    const alone = seriesOf("the server's decoding alone", "s", [
      await secondsOf(() => server.query(peek, [FIRST_SLOT, slot])),
    ]);
    return {
      sizes: `${describe(data.workload)}, in transactions of ${TRANSACTION_CHANGES}; stagemerge is a new process each time`,
      series: [staged, merged, theirs, alone],
      findings: [
        {
          name: "times the rate of Debezium, until staged",
          value: theirs.median / staged.median,
          target: { is: "at least", bound: 1 },
        },
        { name: "times the rate of Debezium, until merged", value: theirs.median / merged.median },
      ],
    };
  } finally {
    await debezium.close();
    await server.stop();
  }
}

interface Loaded {
  /** Its publication has the same name. */
  slot: string;
  /** Goes back to the stage and the lake as the load left them, and reads the backlog. Unless the table is paused, it is checked. */
  catchUp(request: LoadRequest): Promise<Timing>;
}

/** Has stagemerge make its slot, and load the starting rows. */
async function loadTable({ url, query }: FilledPostgres, data: Dataset): Promise<Loaded> {
  const [folder, saved] = [scratchFolder(), scratchFolder()];
  const settings = { source: { database: { url, capture: true } }, monitor: { port: "off" as const } };
  const run = async (request: LoadRequest): Promise<LoadReply> => {
    const child = await startChild<LoadReply>("load", folder, settings);
    return child.ask({ ...request, catchUp: true }).finally(() => child.close());
  };
  await run({});
  await cp(folder, saved, { recursive: true });
  const slot: string = (await query("SELECT slot_name FROM pg_replication_slots"))[0]?.slot_name;
  await query("SELECT pg_copy_logical_replication_slot($1, $2)", [slot, FIRST_SLOT]);
  return {
    slot,
    async catchUp(request) {
      await rm(folder, { recursive: true });
      await cp(saved, folder, { recursive: true });
      const reply = await run(request);
      assert.equal(reply.stagedChanges, changeCount(data.workload), "each change should have been staged");
      if (!request.paused) await checkTable(join(folder, "lake", ...EMBEDDED_TABLE.split(".")), data);
      return reply;
    },
  };
}

/** Runs each change as a statement of its own. */
async function writeBacklog({ query, file }: FilledPostgres, workload: Workload): Promise<void> {
  const columns = columnsOf(workload).map(({ name }) => name);
  const values = columns.map((name) => `change.${name}`);
  await writeChangedRows(workload, file);
  await query("CREATE TEMPORARY TABLE planned (pos integer, op text, LIKE shop.orders_0)");
  await query(`COPY planned FROM ${literal(file)} (FORMAT csv)`);
  await query(`DO $$ DECLARE change record; BEGIN
    FOR change IN SELECT * FROM planned ORDER BY pos LOOP
      CASE change.op
        WHEN 'I' THEN INSERT INTO shop.orders_0 VALUES (${values});
        WHEN 'U' THEN UPDATE shop.orders_0 SET (${columns}) = (${values}) WHERE id = change.id;
        ELSE DELETE FROM shop.orders_0 WHERE id = change.id;
      END CASE;
      IF change.pos % ${TRANSACTION_CHANGES} = 0 THEN COMMIT; END IF;
    END LOOP;
  END $$`);
  // The server is then idle while the backlog is read.
  await query("VACUUM ANALYZE shop.orders_0");
  await query("CHECKPOINT");
}

async function rewind({ query }: FilledPostgres, slot: string): Promise<void> {
  while ((await query("SELECT FROM pg_replication_slots WHERE active")).length > 0) await setTimeout(50);
  await query("SELECT pg_drop_replication_slot($1)", [slot]);
  await query("SELECT pg_copy_logical_replication_slot($1, $2)", [FIRST_SLOT, slot]);
}
