import { jsonParse } from "../contenders/json-parse.js";
import { notebook } from "../contenders/notebook.js";
import { deltaRs, dlt, dltFromArrow } from "../contenders/python.js";
import { embedded, onSpark, stagingOnly } from "../contenders/stagemerge.js";
import { memory, tableSize } from "./growth.js";
import { latency } from "./latency.js";
import type { Measure } from "./measure.js";
import { race } from "./race.js";

const KEYS = ["recent", "uniform"] as const;

export const MEASURES: Measure[] = [
  ...KEYS.map(
    (keys): Measure => ({
      name: `spark-steady-${keys}`,
      title: "Spark, a steady run of batches",
      async run(bench) {
        const url = await bench.spark();
        const peers = [{ contender: notebook(url), target: 2 }];
        return race(bench, onSpark(url), peers, { warmUps: 2, samples: keys === "recent" ? 5 : 3 }, { keys });
      },
    }),
  ),
  {
    name: "spark-backlog",
    title: "Spark, a backlog of batches",
    async run(bench) {
      const url = await bench.spark();
      const peers = [{ contender: notebook(url), target: 5 }, { contender: notebook(url, "for all") }];
      return race(bench, onSpark(url), peers, { warmUps: 1, samples: 1, backlog: bench.backlog });
    },
  },
  {
    name: "spark-tables",
    title: "Spark, one round over many small tables",
    async run(bench) {
      const url = await bench.spark();
      const shape = { tables: bench.smallTables, rows: 10_000, changes: 100 * bench.smallTables };
      return race(bench, onSpark(url), [{ contender: notebook(url), target: 2 }], { warmUps: 1, samples: 2 }, shape);
    },
  },
  ...KEYS.map(
    (keys): Measure => ({
      name: `embedded-${keys}`,
      title: "Embedded, against a delta-rs script",
      run: (bench) => race(bench, embedded, [{ contender: deltaRs, target: 1 }], { warmUps: 1, samples: 5 }, { keys }),
    }),
  ),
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
  {
    name: "decode",
    title: "Decode and stage",
    run: (bench) => race(bench, stagingOnly, [{ contender: jsonParse, target: 0.4 }], { warmUps: 2, samples: 5 }),
  },
  { name: "latency", title: "Embedded, from a watched folder to the table, with rollInterval: 500ms", run: latency },
  { name: "table-size", title: "Embedded, the same changes into a table ten times the size", run: tableSize },
  { name: "memory", title: "Embedded, peak memory at ten times the input", run: memory },
];
