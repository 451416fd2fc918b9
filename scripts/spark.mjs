// Plain JavaScript with no dependencies, so that it runs in a fresh clone.
import { parseArgs } from "node:util";
import { DEFAULT_VERSION, release } from "./spark/releases.mjs";
import { startServer } from "./spark/server.mjs";

const USAGE = `Usage: npm run spark -- [--spark 3|4] [--port 10000] [--data .spark] [--conf KEY=VALUE]...

Starts Spark with Delta Lake on this machine's loopback address. Needs Java 17, curl and tar.
--spark 4 starts Spark 4 with Delta 4, and keeps its tables in .spark-4.
Spark 3 reads and writes s3a:// URLs with the keys, region and endpoint in the AWS variables.`;

async function main() {
  const { values } = parseArgs({
    options: {
      spark: { type: "string", default: DEFAULT_VERSION },
      port: { type: "string", default: "10000" },
      data: { type: "string" },
      conf: { type: "string", multiple: true },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) return console.log(USAGE);
  const port = Number(values.port);
  if (!Number.isInteger(port) || port < 1 || port > 65535) throw new Error("--port must be from 1 to 65535.");

  const { spark, delta } = release(values.spark);
  // Spark 3 may not be able to open what Spark 4 has written.
  const data = values.data ?? (values.spark === "3" ? ".spark" : `.spark-${values.spark}`);
  const server = await startServer({ port, data, conf: values.conf, version: values.spark });
  console.log(`Spark is ready; Ctrl-C stops it. It is Spark ${spark} with Delta ${delta}.
Put this in stagemerge.yaml:

catalog: spark_catalog
engine: { url: "${server.url}" }
`);
  const asked = new Promise((resolve) => process.on("SIGINT", resolve).on("SIGTERM", resolve));
  if (await Promise.race([asked, server.exited.then(() => false)])) await server.stop();
  else throw new Error(`Spark has stopped; see ${server.log}`);
}

await main().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
