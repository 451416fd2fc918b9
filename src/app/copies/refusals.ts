// Keeps a copy from replacing rows that are not its own.

import type { CopyState } from "../../model/copy.js";
import { StagemergeError } from "../../model/errors.js";
import { sourcesOf } from "../../model/shards.js";
import type { TableName } from "../../model/table-name.js";
import type { IntakeContext } from "../../pipeline/stage/intake.js";
import { type CopiedTable, copiesOfTable } from "../../settings/copies/copied-tables.js";
import { copyLabel } from "../../settings/copies/copy-settings.js";
import { sameInAnyCase } from "../../settings/map/table-pattern.js";
import { positionOf } from "./position.js";

/** Throws unless a Delta table may begin to fill a table that it has not written before. */
export async function checkFirstFill(
  { stage, settings, map }: Pick<IntakeContext, "stage" | "settings" | "map">,
  copy: CopiedTable,
  { mark, isLost, hasRows }: CopyState,
): Promise<void> {
  const { heads } = await stage.newest();
  const isSamePlace = ({ place }: CopiedTable): boolean => place.toLowerCase() === copy.place.toLowerCase();
  const rival = (Object.keys(heads) as TableName[]).find(
    (table) => table !== copy.table && copiesOfTable(settings, table).some(isSamePlace),
  );
  if (rival)
    throw refusal(
      `${rival} has the same target`,
      "Give each of them its own `target` in `copies`, or narrow `tables`.",
    );

  const { database } = settings.source;
  if (database && isSameDatabase(copyLabel(database), copy.database)) {
    const name = { schema: copy.name.schema, name: copy.name.table };
    const isSource = Object.values(heads).some((head) =>
      sourcesOf(head).some(({ source }) => sameInAnyCase(source, name)),
    );
    // Capture leaves out the tables that a copy writes. Any other stream would bring them back in.
    const loadedAs = database.capture ? undefined : map.route(name)?.target;
    const wouldLoop = loadedAs && copiesOfTable(settings, loadedAs).some((other) => other.database === copy.database);
    if (isSource || wouldLoop)
      throw refusal(
        "it is in the source database, and `map` takes it for a source table",
        "Copy to another database. Or give the copy a `target` in another schema, and a `map` that leaves that schema out.",
      );
  }

  if (!hasRows || copy.settings.overwrite) return;
  const other = isLost ? undefined : positionOf(mark)?.table;
  const origin = other === copy.table ? "from another Delta table of this name" : other && `from ${other}`;
  throw refusal(
    `it has rows ${origin ?? "that stagemerge has not written"}`,
    "Empty it, or give the copy another `target`. To have its rows replaced, set `overwrite: true` in its entry of `copies`.",
  );
}

/** As far as their labels show. */
function isSameDatabase(...labels: [string, string]): boolean {
  const [one, other] = labels.map((label) => label.replace(":5432/", "/").replace("//localhost", "//127.0.0.1"));
  return one === other;
}

function refusal(cause: string, fix: string): StagemergeError {
  return new StagemergeError("config", cause, { fix });
}
