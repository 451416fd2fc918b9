import { opendir } from "node:fs/promises";
import { localFolder } from "../../settings/local-path.js";
import type { Settings } from "../../settings/settings.js";
import { openStore } from "../../storage/stores/open-store.js";
import type { CheckRunner } from "./check-runner.js";

export async function checkSources(runner: CheckRunner, settings: Settings): Promise<void> {
  const { folder, queue, dataStream, kafka, database } = settings.source;
  const folders = { "source.folder": folder?.url, "source.queue.files": queue?.files };
  for (const [setting, url] of Object.entries(folders)) {
    const fix = `Create the folder and let this user read it, or correct \`${setting}\`.`;
    if (url !== undefined) await runner.check("folder", fix, () => readFolder(url, settings));
  }
  if (dataStream) {
    await runner.check("data stream", "Check `source.dataStream` and the network.", async () =>
      (await import("../../sources/data-streams/check-stream.js")).checkDataStream(settings),
    );
  }
  if (kafka) {
    await runner.check("kafka", "Check `source.kafka` and the network.", async () =>
      (await import("../../sources/kafka/check-kafka.js")).checkKafka(settings),
    );
  }
  if (database) {
    await runner.check("database", "Check `source.database` and the network.", async () => {
      const { SourceDatabase } = await import("../../sources/database/source-database.js");
      return SourceDatabase.use(database, async (open) => {
        const { length } = await open.tables();
        runner.report.addVersion(`source ${open.kind}`, await open.version().catch(() => undefined));
        return `Tables that it shows: ${length}`;
      });
    });
  }
  if (database?.capture) {
    await runner.check("capture", "Check `source.database` and the network.", async () =>
      (await import("./check-capture.js")).checkCapture(settings, database),
    );
  }
}

async function readFolder(url: string, settings: Settings): Promise<string> {
  const folder = localFolder(url, settings);
  if (folder !== undefined) await (await opendir(folder)).close();
  else await (await openStore(url, settings)).list("")[Symbol.asyncIterator]().next();
  return `${folder ?? url} can be listed`;
}
