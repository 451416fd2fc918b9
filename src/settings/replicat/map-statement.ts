import { MODES } from "../../model/modes.js";
import { findByName } from "../../model/names.js";
import type { MapRule } from "../settings.js";
import { adviceOn } from "./keywords.js";
import type { Statement } from "./statements.js";

/** One MAP of the file. */
export interface Mapping {
  place: string;
  rule: Pick<MapRule, "source" | "target" | "keys" | "renameColumns" | "mode" | "truncates">;
}

/** What the parameters above a MAP have switched on. */
export type Switches = Pick<MapRule, "mode" | "truncates">;

const HARMLESS_OPTIONS = ["HANDLECOLLISIONS", "NOHANDLECOLLISIONS", "INSERTAPPEND", "NOINSERTAPPEND"];
const HARMLESS_WITH_ARGUMENTS = ["REPERROR", "THREAD", "THREADRANGE"];
const APPEND_COLUMNS = ["optype", "scn", "rsn"];

export function readMap(statement: Statement, switches: Switches, skip: (what: string) => void): Mapping {
  const { place } = statement;
  const source = statement.tableName();
  statement.take(",");
  statement.expect("TARGET");
  const target = statement.tableName();
  if (target.includes("?")) throw statement.refuse("? is not allowed in a TARGET");
  const rule: Mapping["rule"] = { source, target, renameColumns: {}, ...switches };
  let fillsAppendColumns = false;
  for (statement.take(","); !statement.done; statement.take(",")) {
    const option = statement.next().toUpperCase();
    if (option === "KEYCOLS" && !rule.keys) rule.keys = statement.list(() => columnName(statement));
    else if (option === "COLMAP") fillsAppendColumns ||= readColumnMap(statement, rule.renameColumns);
    else if (option === "INSERTALLRECORDS") rule.mode = "append";
    else if (HARMLESS_OPTIONS.includes(option)) skip(option);
    else if (HARMLESS_WITH_ARGUMENTS.includes(option)) {
      statement.skipParentheses();
      skip(option);
    } else throw unsupported(statement, option) ?? statement.unexpected(option, "a supported option or the MAP's ;");
  }
  if (fillsAppendColumns && MODES[rule.mode].keyed)
    throw statement.refuse("COLMAP can fill optype, scn and rsn only with INSERTALLRECORDS");
  // KEYCOLS names the target's columns, and `keys` the source's.
  rule.keys &&= rule.keys.map((key) => findByName(Object.entries(rule.renameColumns), key, ([, to]) => to)?.[0] ?? key);
  return { place, rule };
}

export function unsupported(statement: Statement, keyword: string): Error | undefined {
  const advice = adviceOn(keyword);
  return advice ? statement.refuse(`${keyword} would change the data, and is not supported`, advice) : undefined;
}

/** Adds the renames. Returns whether it also fills columns that `mode: append` fills by itself. */
function readColumnMap(statement: Statement, renames: Record<string, string>): boolean {
  const kinds = statement.list(() => {
    if (statement.take("USEDEFAULTS")) return "defaults";
    const to = columnName(statement);
    statement.expect("=");
    if (APPEND_COLUMNS.includes(to.toLowerCase()) && statement.take("@GETENV", "@TOKEN")) {
      statement.list(() => statement.next());
      return "append";
    }
    const from = columnName(statement, "a source column (COLMAP can only rename)");
    if (findByName(Object.keys(renames), from, String)) throw statement.refuse(`COLMAP uses ${from} twice`);
    renames[from] = to;
    return "rename";
  });
  if (kinds.includes("defaults")) return kinds.includes("append");
  throw statement.refuse(
    "COLMAP without USEDEFAULTS is not supported",
    "Add USEDEFAULTS, and name the unwanted columns in `excludeColumns` in `map`.",
  );
}

function columnName(statement: Statement, what = "a column"): string {
  const name = statement.name(what, 1);
  if (/^\d+$|[*?]/.test(name)) throw statement.unexpected(name, what);
  return name;
}
