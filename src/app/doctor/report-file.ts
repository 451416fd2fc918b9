import { readFile, writeFile } from "node:fs/promises";
import { codeOf, StagemergeError } from "../../model/errors.js";
import { REPORT_MARK, type Report } from "./report.js";

/** Replaces only an earlier report, so that a slip such as `--report stagemerge.yaml` loses nothing. */
export async function writeReport(file: string, report: Report): Promise<void> {
  const refusal = (reason: string | undefined, cause?: unknown): StagemergeError =>
    new StagemergeError("config", `Cannot write the report to ${file}: ${reason}`, {
      fix: "Give --report a new file, in a folder that you may write to.",
      cause,
    });
  const fail = (cause: unknown): never => {
    throw refusal(codeOf(cause), cause);
  };
  const old = await readFile(file, "utf8").catch((cause: unknown) => (codeOf(cause) === "ENOENT" ? "" : fail(cause)));
  if (old !== "" && !old.includes(`"report": "${REPORT_MARK}"`)) throw refusal("it exists, and is no report");
  await writeFile(file, `${JSON.stringify(report, null, 2)}\n`).catch(fail);
}
