import { execFile } from "node:child_process";
import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { cached, keyOf, ROOT, scratchFolder } from "../cache.js";
import type { Dataset } from "../dataset.js";
import { columnsOf } from "../workload/columns.js";
import { checkDigest, digestOfParquet } from "../workload/digest.js";
import { Child } from "./child.js";
import type { Contender, Run } from "./contender.js";

export const REQUIREMENTS: string = join(ROOT, "bench", "requirements.txt");
const SCRIPTS = join(ROOT, "bench", "children");

const run = promisify(execFile);

/** The interpreter of a virtual environment that has the peers' packages. */
async function python(): Promise<string> {
  const venv = await cached(`python/${keyOf(await readFile(REQUIREMENTS, "utf8"))}`, async (draft) => {
    console.error("Installing the Python packages of bench/requirements.txt");
    await run("python3", ["-m", "venv", draft]);
    await run(join(draft, "bin", "python"), ["-m", "pip", "install", "--quiet", "-r", REQUIREMENTS]);
  });
  return join(venv, "bin", "python");
}

/** Checks a Delta table, whose log delta-rs reads. `table` is its number in the workload, and `env` reaches its bucket. */
export async function checkTable(
  folder: string,
  { workload, expected }: Dataset,
  table = 0,
  env: Record<string, string> = {},
): Promise<{ hasVectors: boolean }> {
  const copy = join(scratchFolder(), "rows.parquet");
  const { stdout } = await run(await python(), [join(SCRIPTS, "live_files.py"), folder, copy], {
    env: { ...process.env, ...env, AWS_ALLOW_HTTP: "true" },
  });
  const { files, hasVectors } = JSON.parse(stdout);
  checkDigest(folder, await digestOfParquet(workload, files), expected[table]);
  await rm(copy, { force: true });
  return { hasVectors };
}

/** A script in a process and a folder of its own. */
export async function startScript(
  script: string,
  data: Dataset,
  options: object = {},
): Promise<Omit<Run, "load"> & { child: Child<string[], number> }> {
  const folder = scratchFolder();
  const setup = { ...options, folder, startingRows: data.startingRows, columns: columnsOf(data.workload) };
  // -B keeps compiled files out of the repository.
  const child = new Child<string[], number>([await python(), "-B"], join(SCRIPTS, script), setup);
  return {
    child,
    check: async () => void (await checkTable(join(folder, "shop", "orders"), data)),
    close: () => child.close().then(() => rm(folder, { recursive: true })),
  };
}

function pythonPeer(name: string, script: string, options: object = {}): Contender {
  return {
    name,
    async start(data) {
      const { child, check, close } = await startScript(script, data, options);
      // It answers once it has made its starting table.
      await child.ask([]);
      return { load: (files) => child.ask(files), check, close };
    },
  };
}

export const deltaRs: Contender = pythonPeer("pyarrow and delta-rs", "with_delta_rs.py");
export const dlt: Contender = pythonPeer("dlt", "with_dlt.py", { arrow: false });
export const dltFromArrow: Contender = pythonPeer("dlt, given Arrow tables", "with_dlt.py", { arrow: true });
