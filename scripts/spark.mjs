// Plain JavaScript with no dependencies, so that it runs in a fresh clone.
import { parseArgs } from "node:util";
import { startServer } from "./spark/server.mjs";

const USAGE = `Usage: npm run spark -- [--port 10000] [--data .spark] [--conf KEY=VALUE]...

Starts Spark with Delta Lake on this machine's loopback address. Needs Java 17, curl and tar.
It reads and writes s3a:// URLs with the keys, region and endpoint in the AWS variables.`;

async function main() {
  const { values } = parseArgs({
    options: {
      port: { type: "string", default: "10000" },
      data: { type: "string", default: ".spark" },
      conf: { type: "string", multiple: true },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) return console.log(USAGE);
  const port = Number(values.port);
  if (!Number.isInteger(port) || port < 1 || port > 65535) throw new Error("--port must be from 1 to 65535.");

  const server = await startServer({ port, data: values.data, conf: values.conf });
  console.log(`Spark is ready; Ctrl-C stops it. Put this in stagemerge.yaml:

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
