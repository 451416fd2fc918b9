import { execFile } from "node:child_process";
import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { cached, keyOf, ROOT, scratchFolder } from "../cache.js";
import type { Dataset } from "../dataset.js";
import { columnsOf } from "../workload/columns.js";
import { checkDigest, digestOfParquet } from "../workload/digest.js";
import { Child } from "./child.js";
import type { Contender } from "./contender.js";

export const REQUIREMENTS: string = join(ROOT, "bench", "requirements.txt");
const LIST_FILES =
  "import deltalake, json, sys; print(json.dumps(deltalake.DeltaTable(sys.argv[1]).file_uris()), flush=True)";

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

/** Checks a Delta table on the disk, whose log delta-rs reads. */
export async function checkLocalTable(folder: string, { workload, expected }: Dataset): Promise<void> {
  const { stdout } = await run(await python(), ["-c", LIST_FILES, folder]);
  checkDigest(folder, await digestOfParquet(workload, JSON.parse(stdout)), expected[0]);
}

function pythonPeer(name: string, script: string, options: object = {}): Contender {
  return {
    name,
    async start(data) {
      const folder = scratchFolder();
      const setup = { ...options, folder, startingRows: data.startingRows, columns: columnsOf(data.workload.columns) };
      // -B keeps compiled files out of the repository.
      const child = new Child<string[], number>([await python(), "-B"], join(ROOT, "bench", "children", script), setup);
      // It answers once it has made its starting table.
      await child.ask([]);
      return {
        load: (files) => child.ask(files),
        check: () => checkLocalTable(join(folder, "shop", "orders"), data),
        close: () => child.close().then(() => rm(folder, { recursive: true })),
      };
    },
  };
}

export const deltaRs: Contender = pythonPeer("pyarrow and delta-rs", "with_delta_rs.py");
export const dlt: Contender = pythonPeer("dlt", "with_dlt.py", { arrow: false });
export const dltFromArrow: Contender = pythonPeer("dlt, given Arrow tables", "with_dlt.py", { arrow: true });
