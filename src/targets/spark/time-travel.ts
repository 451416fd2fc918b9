import type { TableName } from "../../model/table-name.js";
import { pathOf } from "./by-path.js";
import { FILE_NOT_FOUND } from "./lost-files.js";
import type { Session } from "./session.js";
import { failedWith, isDenial } from "./statement-error.js";
import { BY_NAME, BY_PATH } from "./tables.js";

/** Spark's errors for a version that the log no longer has, or whose files VACUUM may have removed. */
const VERSION_GONE = [
  "VersionNotFoundException",
  "DELTA_TRUNCATED_TRANSACTION_LOG",
  "DELTA_UNSUPPORTED_TIME_TRAVEL_BEYOND_DELETED_FILE_RETENTION_DURATION",
  ...FILE_NOT_FOUND,
];

const QUOTED_OR_COMMENT = /'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|--[^\n]*|\/\*.*?\*\//.source;
const PART = /(?:\w+|`\w+`)/.source;
/** A table that is read at a version. Literals and comments match too, without the group, so that they are passed over. */
const AT_VERSION = new RegExp(
  String.raw`(?<![\w.])(${PART}\.${PART}\.${PART})(?=\s+VERSION\s+AS\s+OF\b)|${QUOTED_OR_COMMENT}`,
  "gis",
);

export function isVersionGone(error: unknown): boolean {
  return failedWith(error, ...VERSION_GONE);
}

/** Runs a statement that may have VERSION AS OF. Where the catalog refuses that, those tables are read by their paths. */
export function withTimeTravel<Result>(
  session: Session,
  statement: string,
  run: (statement: string) => Promise<Result>,
): Promise<Result> {
  const names = new Set([...statement.matchAll(AT_VERSION)].flatMap(([, name]) => name ?? []));
  if (names.size === 0) return run(statement);
  const byPath = async (refusal: unknown): Promise<Result> => {
    if (isDenial(refusal)) throw refusal;
    const paths = new Map<string, string>();
    for (const name of names) paths.set(name, await pathOf(session, name.replaceAll("`", "") as TableName));
    return run(statement.replace(AT_VERSION, (whole, name: string) => paths.get(name) ?? whole));
  };
  return session.ways.first("time travel", { [BY_NAME]: () => run(statement), [BY_PATH]: byPath }, isVersionGone);
}
