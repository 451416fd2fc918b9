import { codeOf, messageOf, StagemergeError } from "../../model/errors.js";
import { BECOMES_NULL, FIX_BECOMES_NULL } from "../../model/layout.js";
import { lostFileError } from "../../model/lost-file.js";
import type { TableName } from "../../model/table-name.js";
import { MissingFile } from "../../storage/delta/paths.js";
import { isOutOfMemory } from "../../storage/duckdb/database.js";

const PERMANENT_CODES = new Set(["EACCES", "EPERM", "EROFS", "ENOTDIR", "EEXIST", "ENOTSUP", "ENAMETOOLONG"]);

const CHECK_LAKE =
  "Check that this user may write to TMPDIR and to a local `lake`, and that their disks have free space.";

/** Turns whatever an engine call threw into an error that names the table and says whether to retry. */
export function tableError(table: TableName, cause: unknown): StagemergeError {
  // After the first line, DuckDB quotes the statement, which is ours.
  const message = `Table ${table}: ${messageOf(cause).split("\n")[0]}`;
  if (cause instanceof MissingFile) return lostFileError(table, cause.place);
  if (cause instanceof StagemergeError)
    return new StagemergeError(cause.kind === "store" ? "engine" : cause.kind, message, { fix: cause.fix, cause });
  if (message.endsWith(BECOMES_NULL)) return new StagemergeError("engine", message, { fix: FIX_BECOMES_NULL, cause });
  const code = codeOf(cause);
  if (code)
    return new StagemergeError(PERMANENT_CODES.has(code) ? "engine" : "transient", message, { fix: CHECK_LAKE, cause });
  if (isOutOfMemory(cause)) {
    return new StagemergeError("engine", message, {
      fix: "Use Spark for this table (`engine.url`, and `stagemerge move TABLE --to spark`).",
      cause,
    });
  }
  if (messageOf(cause).startsWith("IO Error")) {
    return new StagemergeError("transient", message, { fix: CHECK_LAKE, cause });
  }
  return new StagemergeError("engine", message, {
    fix: "If a constraint refuses these rows, remove it with the tool that made the table. Or give the source another `target`.",
    cause,
  });
}
