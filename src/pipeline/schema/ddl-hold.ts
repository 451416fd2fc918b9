import { KEY_IS_GONE } from "../../model/ddl/parsed-ddl.js";
import { type StagedChange, type StagedDdl, whereIs } from "../../model/staged-change.js";
import { Hold } from "./hold.js";

export type DdlChange = StagedChange & { ddl: StagedDdl };

/** What is left to do once the DDL has been skipped. Each can be done on every engine. */
const AFTER_SKIP = {
  /** Only the source knows the values. */
  resend:
    ", and then load the table's rows again: with an incremental snapshot of Debezium, or with `stagemerge snapshot --replace`.",
  /** The statement may have removed rows too. */
  reload:
    ". If the statement changed or removed rows, then load the table again with `stagemerge snapshot --replace`, or with a new initial snapshot of Debezium.",
  gone: ". The target keeps its rows. docs/reference/ddl.md has the steps to follow a table that goes on under a name outside the map.",
  key: " if the old key still tells the rows apart. If not, first name the columns that do under `keys` in the table's `map` entry.",
  retype:
    " if the connector goes on with the old unit. If not, take the column out of `types`. Where the table has it as counts or Base64, also drop the table and run `stagemerge snapshot --replace`.",
  caughtUp:
    ". Records from around that change may be read in the wrong unit, so once the stream has caught up, load the table again with `stagemerge snapshot --replace`.",
};

export type Remedy = keyof typeof AFTER_SKIP;

export function ddlHold(change: DdlChange, reason: string, remedy?: Remedy): Hold {
  const { id, statement, endsTable } = change.ddl;
  const usual = endsTable ? "gone" : reason === KEY_IS_GONE ? "key" : "reload";
  return new Hold(
    `the DDL at ${whereIs(change)} cannot be applied: ${reason}\n  ${statement}`,
    `Run \`stagemerge ddl skip ${id}\`${AFTER_SKIP[remedy ?? usual]}`,
    [change],
  );
}
