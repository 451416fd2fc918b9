import { runWorker } from "../../src/app/worker/run-worker.js";
import { loadSettings } from "../../src/settings/load-settings.js";

const stop = new AbortController();
process.stdin.resume().on("end", () => stop.abort());

// Prints the number of changes in each commit.
const { errors } = await runWorker(await loadSettings(JSON.parse(process.argv[2] as string).config), {
  signal: stop.signal,
  listen(event) {
    if (event.type === "held") {
      console.error(event.error);
      stop.abort();
    }
    if (event.type === "merged") console.log(event.counts.insert + event.counts.update + event.counts.delete);
  },
});
for (const error of errors) console.error(error);
process.stdin.destroy();
