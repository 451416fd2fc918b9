import assert from "node:assert/strict";
import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { SettingsInput } from "../../src/index.js";
import { scratchFolder } from "../cache.js";
import type { LoadReply, LoadRequest } from "../children/load.js";
import type { Dataset } from "../dataset.js";
import { columnsOf } from "../workload/columns.js";
import { tableNames, type Workload } from "../workload/history.js";
import { Child } from "./child.js";
import type { Contender } from "./contender.js";
import { copyOwnLake, EMBEDDED_TABLE, ownSparkTables } from "./own-tables.js";
import { checkTable } from "./python.js";

/** stagemerge in a process and a working folder of its own, on the embedded engine. */
export interface EmbeddedRun<Reply> {
  child: Child<LoadRequest, Reply>;
  check(): Promise<void>;
  close(): Promise<void>;
}

interface EmbeddedOptions {
  script?: "load" | "watch";
  settings?: SettingsInput;
  /** The lake does not get the starting rows. */
  startsEmpty?: boolean;
  /** Its tables have deletion vectors. */
  vectors?: boolean;
}

export const WITH_VECTORS: SettingsInput = { engine: { deletionVectors: true } };

export async function startEmbedded<Reply = LoadReply>(
  data: Dataset,
  { script = "load", settings, startsEmpty = data.workload.rows === 0, vectors = false }: EmbeddedOptions = {},
): Promise<EmbeddedRun<Reply>> {
  const folder = scratchFolder();
  const engine = vectors ? WITH_VECTORS : {};
  if (!startsEmpty) await copyOwnLake(data, join(folder, "lake"), engine);
  const child = await startChild<Reply>(script, folder, { ...engine, ...mapOf(data.workload), ...settings });
  return {
    child,
    async check() {
      for (const [index, table] of tableNames(data.workload).entries()) {
        const { hasVectors } = await checkTable(join(folder, "lake", "bronze", "shop", table), data, index);
        assert.equal(hasVectors, vectors, `${table} should have ${vectors ? "" : "no "}deletion vectors`);
      }
    },
    close: () => child.close().then(() => rm(folder, { recursive: true })),
  };
}

/** One request to a new process, whose tables are then checked. */
export async function loadAfresh(data: Dataset, request: LoadRequest, options?: EmbeddedOptions): Promise<LoadReply> {
  const { child, check, close } = await startEmbedded(data, options);
  try {
    const reply = await child.ask(request);
    await check();
    return reply;
  } finally {
    await close();
  }
}

/** Debezium's events do not name the key, and without schemas they have no types. */
function mapOf(workload: Workload): SettingsInput {
  if (!workload.format) return {};
  const declared = columnsOf(workload).map(({ name, type }) => [
    name,
    type === "timestamp" ? "timestamp(micros)" : type,
  ]);
  const types = workload.format === "debezium" ? Object.fromEntries(declared) : undefined;
  return { map: [workload.bulk === "snapshot" ? { mode: "append", types } : { keys: ["ID"], types }] };
}

export const embedded: Contender = {
  name: "stagemerge",
  async start(data) {
    const { child, check, close } = await startEmbedded(data);
    return { load: async (files) => (await child.ask({ files })).seconds, check, close };
  },
};

/** Commits each batch by itself. The merges also compact the table. */
export const withVectors: Contender = {
  name: "stagemerge",
  async start(data) {
    const { child, check, close } = await startEmbedded(data, { vectors: true });
    return {
      async load(files) {
        let seconds = 0;
        for (const file of files) seconds += (await child.ask({ files: [file] })).seconds;
        return seconds;
      },
      check,
      close,
    };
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

export async function startChild<Reply>(
  script: string,
  folder: string,
  settings: SettingsInput,
): Promise<Child<LoadRequest, Reply>> {
  const config = join(folder, "stagemerge.yaml");
  await writeFile(config, JSON.stringify(settings));
  return Child.node(script, { config });
}
