import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { SettingsInput } from "../../src/index.js";
import { scratchFolder } from "../cache.js";
import type { LoadReply, LoadRequest } from "../children/load.js";
import type { Dataset } from "../dataset.js";
import { Child } from "./child.js";
import type { Contender } from "./contender.js";
import { copyOwnLake, EMBEDDED_TABLE, ownSparkTables } from "./own-tables.js";
import { checkLocalTable } from "./python.js";

/** stagemerge in a process and a working folder of its own, on the embedded engine. */
export interface EmbeddedRun<Reply> {
  child: Child<LoadRequest, Reply>;
  check(): Promise<void>;
  close(): Promise<void>;
}

export async function startEmbedded<Reply = LoadReply>(
  data: Dataset,
  script: "load" | "watch" = "load",
  settings: SettingsInput = {},
): Promise<EmbeddedRun<Reply>> {
  const folder = scratchFolder();
  await copyOwnLake(data, join(folder, "lake"));
  const child = await startChild<Reply>(script, folder, settings);
  return {
    child,
    check: () => checkLocalTable(join(folder, "lake", ...EMBEDDED_TABLE.split(".")), data),
    close: () => child.close().then(() => rm(folder, { recursive: true })),
  };
}

export const embedded: Contender = {
  name: "stagemerge",
  async start(data) {
    const { child, check, close } = await startEmbedded(data);
    return { load: async (files) => (await child.ask({ files })).seconds, check, close };
  },
};

/** Pauses the table after its first batch, so that `load` only decodes and stages. The rest is merged for the check. */
export const stagingOnly: Contender = {
  name: "stagemerge",
  async start(data) {
    const { child, check, close } = await startEmbedded(data);
    return {
      async load(files) {
        const paused = files[0] === data.files[0] ? undefined : EMBEDDED_TABLE;
        return (await child.ask({ files, paused })).seconds;
      },
      check: () => child.ask({ files: [] }).then(check),
      close,
    };
  },
};

export function onSpark(url: string): Contender {
  return {
    name: "stagemerge",
    async start(data) {
      const tables = await ownSparkTables(url, data);
      const settings = { catalog: "spark_catalog", engine: { url }, map: [{ target: `${tables.schema}.*` }] };
      const child = await startChild<LoadReply>("load", scratchFolder(), settings);
      return {
        load: async (files) => (await child.ask({ files })).seconds,
        check: () => tables.check(),
        close: () => child.close().then(() => tables.drop()),
      };
    },
  };
}

async function startChild<Reply>(
  script: string,
  folder: string,
  settings: SettingsInput,
): Promise<Child<LoadRequest, Reply>> {
  const config = join(folder, "stagemerge.yaml");
  await writeFile(config, JSON.stringify(settings));
  return Child.node(script, { config });
}
