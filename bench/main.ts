import { Command, InvalidArgumentError } from "commander";
import { messageOf } from "../src/model/errors.js";
import { CACHE } from "./cache.js";
import { type SparkServer, startSpark } from "./contenders/spark.js";
import { machineFacts, sparkFacts } from "./environment.js";
import type { Bench, Measure } from "./measures/measure.js";
import { MEASURES } from "./measures/measures.js";
import { count, positive } from "./numbers.js";
import { formatEnding, formatJson, formatResult, type Result, verdictsOf } from "./report.js";

interface Options {
  quick?: boolean;
  check?: boolean;
  json?: boolean;
  only?: Measure[];
  scale?: number;
  tables?: number;
  samples?: number;
  spark?: string;
}

const FULL = { scale: 1, tables: 200, backlog: 20, mostSamples: Infinity };
/** A MERGE on Spark takes seconds however small it is, so a quick run needs few of them. */
const QUICK = { scale: 0.05, tables: 3, backlog: 4, mostSamples: 2 };

async function runBench(options: Options): Promise<void> {
  const preset = options.quick ? QUICK : FULL;
  const facts = { command: ["npm run bench --", ...process.argv.slice(2)].join(" "), ...machineFacts() };
  let server: SparkServer | undefined;
  const bench: Bench = {
    scale: options.scale ?? preset.scale,
    smallTables: options.tables ?? preset.tables,
    backlog: preset.backlog,
    samples: (usual) => options.samples ?? Math.min(usual, preset.mostSamples),
    async spark() {
      if (!options.spark) server ??= await startSpark();
      const url = (options.spark ?? server?.url) as string;
      Object.assign(facts, await sparkFacts(url));
      return url;
    },
  };

  const results: Result[] = [];
  for (const { name, title, run } of options.only ?? MEASURES) {
    if (!name.startsWith("spark-")) await server?.stop("SIGKILL");
    console.error(`Running ${name}`);
    const result = { name, title, ...(await run(bench).catch((error: unknown) => ({ error: messageOf(error) }))) };
    results.push(result);
    (options.json ? console.error : console.log)(formatResult(result));
  }
  await server?.stop("SIGKILL");

  console.log((options.json ? formatJson : formatEnding)(facts, results));
  const isMissed = options.check && verdictsOf(results).includes(false);
  process.exitCode = isMissed || results.some((result) => "error" in result) ? 1 : 0;
}

function measuresNamed(list: string): Measure[] {
  const chosen = list.split(",").flatMap((wanted) => {
    const found = MEASURES.filter(({ name }) => `${name}-`.startsWith(`${wanted.trim()}-`));
    if (found.length === 0) throw new InvalidArgumentError(`No measure is named "${wanted}"; --help lists them.`);
    return found;
  });
  return MEASURES.filter((measure) => chosen.includes(measure));
}

// Leaving by `exit` stops Spark and removes the scratch folders.
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));

const listing = MEASURES.map(({ name, title }) => `  ${name.padEnd(22)}${title}`).join("\n");
await new Command("npm run bench --")
  .description(
    "Time stagemerge and its peers side by side, and check every final table. Needs Java 17, Python 3, PostgreSQL and SeaweedFS.",
  )
  .option("--quick", `run at scale ${QUICK.scale}, with fewer tables, batches and samples`)
  .option("--check", "exit with 1 if a target is missed, as for a wrong table")
  .option("--json", "print the results as JSON")
  .option("--only <names>", "measures, by name or its first words: decode,spark-steady", measuresNamed)
  .option("--scale <factor>", `multiply rows and changes by this (default: ${FULL.scale})`, positive)
  .option("--tables <count>", `small tables in spark-tables and bucket-tables (default: ${FULL.tables})`, count)
  .option("--samples <count>", "samples of each measure; for latency, hundreds", count)
  .option("--spark <url>", "use a Spark that already runs on this machine, in place of a private one")
  .addHelpText("after", `\nMeasures:\n${listing}\n\nData and Python packages are kept in ${CACHE}; it may be deleted.`)
  .action(runBench)
  .parseAsync();
