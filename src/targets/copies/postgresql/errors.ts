import pg from "pg";
import { codeOf, messageOf, StagemergeError } from "../../../model/errors.js";
import { isPostgresOutage } from "../../../storage/postgresql.js";

export const LEAVE_OUT = "leave the table out of the copy's `tables`";

export const REPAIR = "If the Delta table has a key twice, run `stagemerge verify --repair`.";

/** The classes of SQLSTATE whose messages have no values. Any detail may have, and so may a trigger's message. */
const QUOTABLE = /^(08|0A|21|23|25|28|2B|3D|3F|40|42|5[3457])/;

/** These details name the views or keys that stand in the way. */
const DEPENDENCY = /^(0A000|2BP01)/;

/** By SQLSTATE or its class. The first that matches counts. */
const FIXES: [RegExp, string][] = [
  [/^(28|3D)/, "Check the user, the password and the database in the copy's `url`."],
  [/^42501/, "Let the copy's user own the table, and grant it CREATE on the schema and TEMPORARY on the database."],
  [DEPENDENCY, "Drop what depends on the column or the key, and create it again once the copy has gone on."],
  [/^22P05/, "Copy into a database whose encoding is UTF8."],
  [/^21/, REPAIR],
  [/^23505/, `If the index is your own, drop it or make its constraint DEFERRABLE. ${REPAIR}`],
  [/^(23|P0)/, "Drop or loosen the constraint or the trigger."],
  [
    /^54/,
    `Choose shorter \`keys\` or fewer columns in the table's \`map\` entry, drop your own index, or ${LEAVE_OUT}.`,
  ],
  [/^55P03/, "End the transaction that has the table locked. `pg_stat_activity` shows it."],
  [/^57014/, "If it needs more time, raise the copy's `statementTimeout`."],
];

const CAUSES: Record<string, string> = { "22P05": "a text has a character that the database's encoding lacks" };

/** An error of the server, in words that have no value. */
export class ServerError extends StagemergeError {
  readonly sqlState: string;

  /** The driver's error is not kept as the `cause`, since its other fields may quote rows. */
  constructor(error: pg.DatabaseError) {
    const code = error.code ?? "";
    const isRaised = error.routine === "exec_stmt_raise";
    const vague = isRaised ? "a trigger or a function refused a row" : "PostgreSQL refused the statement";
    const cause = QUOTABLE.test(code) && !isRaised ? error.message : (CAUSES[code] ?? vague);
    const detail = DEPENDENCY.test(code) && !isRaised && error.detail ? `: ${error.detail.replaceAll("\n", ", ")}` : "";
    // 57014 is a statement that was cancelled or timed out.
    super(
      isPostgresOutage(error) || code === "57014" ? "transient" : "engine",
      `${cause}${detail} (SQLSTATE ${code})`,
      {
        fix: FIXES.find(([states]) => states.test(code))?.[1] ?? "The server's log has the details.",
      },
    );
    this.sqlState = code;
  }
}

export function refusal(cause: string, fix: string): StagemergeError {
  return new StagemergeError("engine", cause, { fix });
}

/** Words any error of the driver. */
export function copyError(error: unknown): StagemergeError {
  if (error instanceof StagemergeError) return error;
  if (error instanceof pg.DatabaseError) return new ServerError(error);
  return new StagemergeError(isPostgresOutage(error) ? "transient" : "engine", messageOf(error) || `${codeOf(error)}`, {
    fix: "Check the copy's `url`, and that the server is running and can be reached.",
  });
}
