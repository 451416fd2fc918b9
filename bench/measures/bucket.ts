import { inBucket, withSlowBucket, withTraffic } from "../contenders/bucket.js";
import { notebook } from "../contenders/notebook.js";
import { startSpark } from "../contenders/spark.js";
import type { Bench, Outcome, Shape } from "./measure.js";
import { race, type Schedule } from "./race.js";

const DELAY_MS = 20;

/** Races the embedded engine in a bucket against the notebook, with its tables in that bucket and on a local disk. */
export function raceInBucket(bench: Bench, target: number, schedule: Schedule, shape: Shape): Promise<Outcome> {
  return withSlowBucket(DELAY_MS, async (bucket) => {
    // Spark takes the bucket's endpoint from the environment at its start.
    const spark = await startSpark();
    try {
      const location = bucket.s3.newUrl().replace("s3:", "s3a:");
      const peers = [
        { contender: withTraffic(bucket.relay, notebook(spark.url, "a batch", location)), target },
        { contender: notebook(spark.url) },
      ];
      const outcome = await race(bench, inBucket(bucket), peers, schedule, shape);
      const peak = outcome.series[0]?.beside?.find(({ name }) => name === "peak memory")?.max ?? Number.NaN;
      return {
        ...outcome,
        sizes: `${outcome.sizes}; ${DELAY_MS} ms added to each request`,
        findings: [
          ...outcome.findings,
          { name: "MiB at the highest", value: peak, target: { is: "under", bound: 1024 } },
        ],
      };
    } finally {
      await spark.stop("SIGKILL");
    }
  });
}
