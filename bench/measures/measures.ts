import { startCassandraForCopy } from "../contenders/cassandra-copy.js";
import { jsonParse } from "../contenders/json-parse.js";
import { notebook } from "../contenders/notebook.js";
import { startPostgresForCopy } from "../contenders/postgres-copy.js";
import { deltaRs, dlt, dltFromArrow } from "../contenders/python.js";
import { metered } from "../contenders/spark-meters.js";
import { embedded, onSpark, stagingOnly, withVectors } from "../contenders/stagemerge.js";
import { raceInBucket } from "./bucket.js";
import { raceCapture } from "./capture.js";
import { raceCopy } from "./copies.js";
import { appendSnapshot, keyShift, memory, tableSize } from "./growth.js";
import { latency } from "./latency.js";
import type { Bench, Measure, Shape } from "./measure.js";
import { race } from "./race.js";
import { mixedLoad, parquetExport, postgresSnapshot } from "./whole-loads.js";

const KEYS = ["recent", "uniform"] as const;

export const MEASURES: Measure[] = [
  ...KEYS.map(
    (keys): Measure => ({
      name: `spark-steady-${keys}`,
      title: "Spark, a steady run of batches",
      async run(bench) {
        const url = await bench.spark();
        const peers = [{ contender: metered(url, notebook), target: keys === "recent" ? 1.3 : 2 }];
        return race(bench, metered(url, onSpark), peers, { warmUps: 2, samples: keys === "recent" ? 5 : 3 }, { keys });
      },
    }),
  ),
  {
    name: "spark-backlog",
    title: "Spark, a backlog of batches",
    async run(bench) {
      const url = await bench.spark();
      const peers = [
        { contender: metered(url, notebook), target: 4 },
        { contender: metered(url, (relay) => notebook(relay, "for all")), target: 0.8 },
      ];
      return race(bench, metered(url, onSpark), peers, { warmUps: 1, samples: 1, backlog: bench.backlog });
    },
  },
  {
    name: "spark-tables",
    title: "Spark, one round over many small tables",
    async run(bench) {
      const url = await bench.spark();
      return race(
        bench,
        metered(url, onSpark),
        [{ contender: metered(url, notebook), target: 2 }],
        { warmUps: 1, samples: 2 },
        smallTables(bench),
      );
    },
  },
  {
    name: "bucket-uniform",
    title: "Embedded in a bucket, against the notebook",
    run: (bench) => raceInBucket(bench, 5, { warmUps: 2, samples: 3 }, { keys: "uniform" }),
  },
  {
    name: "bucket-tables",
    title: "Embedded in a bucket, one round over many small tables",
    run: (bench) => raceInBucket(bench, 10, { warmUps: 1, samples: 2 }, smallTables(bench)),
  },
  ...KEYS.map(
    (keys): Measure => ({
      name: `embedded-${keys}`,
      title: "Embedded, against a delta-rs script",
      run(bench) {
        const peers = [{ contender: deltaRs, target: keys === "recent" ? 1 : 1.1 }];
        return race(bench, embedded, peers, { warmUps: 1, samples: 5 }, { keys });
      },
    }),
  ),
  {
    name: "embedded-vectors",
    title: "Embedded with deletion vectors, a run of batches, compaction included",
    run(bench) {
      const schedule = { warmUps: 1, samples: 1, backlog: bench.backlog };
      return race(bench, withVectors, [{ contender: deltaRs, target: 4 }], schedule, { keys: "uniform" });
    },
  },
  {
    name: "embedded-wide",
    title: "Embedded, a table of 200 columns",
    run(bench) {
      const shape = { columns: 200, rows: 250_000, changes: 5000 };
      return race(bench, embedded, [{ contender: deltaRs }], { warmUps: 1, samples: 3 }, shape);
    },
  },
  ...KEYS.map(
    (keys): Measure => ({
      name: `dlt-${keys}`,
      title: "Embedded, against dlt",
      run(bench) {
        const peers = [{ contender: dlt, target: 5 }, { contender: dltFromArrow }];
        return race(bench, embedded, peers, { warmUps: 1, samples: 3 }, { keys });
      },
    }),
  ),
  decode("goldengate", "GoldenGate's JSON", {}),
  decode("debezium", "Debezium's JSON without schemas", { format: "debezium" }),
  decode("schemas", "Debezium's JSON with schemas", { format: "debezium with schemas", changes: 30_000 }),
  {
    name: "load-mixed",
    title: "A whole load of Debezium tables with text keys, escapes and partial updates",
    run: mixedLoad,
  },
  { name: "initial-parquet", title: "An initial load from a Parquet export", run: parquetExport },
  { name: "initial-postgres", title: "An initial load from PostgreSQL", run: postgresSnapshot },
  {
    name: "capture",
    title: "A backlog of WAL, against Debezium's embedded engine writing to a file",
    run: raceCapture,
  },
  {
    name: "copy-postgres",
    title: "A copy in PostgreSQL, against a bare COPY",
    run: (bench) => raceCopy(bench, startPostgresForCopy, { rows: 1_000_000 }),
  },
  {
    name: "copy-cassandra",
    title: "A copy in Cassandra, against a bare driver loop",
    run: (bench) => raceCopy(bench, startCassandraForCopy, { rows: 200_000, changes: 50_000 }),
  },
  { name: "growth-key-shift", title: "SET id = id + 1 in one transaction, at ten times the rows", run: keyShift },
  { name: "growth-append", title: "Debezium's snapshot in append mode, at ten times the rows", run: appendSnapshot },
  { name: "latency", title: "Embedded, from a watched folder to the table, with rollInterval: 500ms", run: latency },
  { name: "table-size", title: "Embedded, the same changes into a table ten times the size", run: tableSize },
  { name: "memory", title: "Embedded, peak memory at ten times the input", run: memory },
];

function smallTables({ smallTables: tables }: Bench): Shape {
  return { tables, rows: 10_000, changes: 100 * tables };
}

function decode(name: string, input: string, shape: Shape): Measure {
  return {
    name: `decode-${name}`,
    title: `Decode and stage ${input}`,
    run: (bench) =>
      race(bench, stagingOnly, [{ contender: jsonParse, target: 1.2 }], { warmUps: 2, samples: 5 }, shape),
  };
}
