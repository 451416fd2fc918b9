import { execFile, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { prerequisite } from "./prerequisite.js";

const PYTHON = process.env.STAGEMERGE_TEST_PYTHON ?? "python3";
const PRELUDE = readFileSync(new URL("delta-rs.py", import.meta.url), "utf8");
/** On a busy machine pyarrow's threads outlive the interpreter's shutdown, and abort the process. */
const LEAVE_AT_ONCE = "sys.stdout.flush()\nos._exit(0)";

export const hasDeltaRs: boolean = prerequisite(
  "delta-rs (pip install -r test/requirements.txt)",
  spawnSync(PYTHON, ["-c", "import deltalake, pyarrow"]).status === 0,
);

/** Runs Python lines, which see the table's `folder` and all of delta-rs.py, and answers with what they `say`. */
export async function deltaRs(folder: string, lines: string): Promise<unknown[]> {
  const { stdout } = await promisify(execFile)(PYTHON, ["-c", `${PRELUDE}\n${lines}\n${LEAVE_AT_ONCE}`, folder]);
  return stdout
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}
