import type { CopyName, CopyTarget } from "../../../model/copy.js";
import { StagemergeError } from "../../../model/errors.js";
import { sharingCalls } from "../../../model/shared-call.js";
import type { CopySettings } from "../../../settings/copies/copy-settings.js";
import type { Settings } from "../../../settings/settings.js";
import { findKeyspace } from "./catalog.js";
import { CassandraTable } from "./copy-table.js";
import { createMarksTable, MARKS_TABLE } from "./marks.js";
import { Session } from "./session.js";

export function openCassandraCopy(copy: CopySettings, settings: Pick<Settings, "folder" | "timeZone">): CopyTarget {
  const session = new Session(copy, settings.folder);
  const options = { allow: copy.allow ?? [], timeZone: settings.timeZone, overwrite: copy.overwrite };
  const tables = new Map<string, CassandraTable>();
  const creators = new Map<string, () => Promise<void>>();

  async function use<Result>(name: CopyName, work: (table: CassandraTable) => Promise<Result>): Promise<Result> {
    if (!/^\w+$/.test(name.table) || name.table.toLowerCase() === MARKS_TABLE)
      throw new StagemergeError("config", `a copy in Cassandra cannot be called ${name.table}`, {
        fix: "Give the copy another `target`, of letters, digits and underscores.",
      });
    const keyspace = await findKeyspace(session, name);
    const id = `${keyspace}.${name.table}`;
    const table = tables.get(id) ?? new CassandraTable(session, keyspace, name.table, options);
    tables.set(id, table);
    return work(table);
  }

  /** Nodes that create one table at the same moment may give it two ids, so the tables of a keyspace take turns. */
  function ensureMarksTable(keyspace: string): Promise<void> {
    const create = creators.get(keyspace) ?? sharingCalls(() => createMarksTable(session, keyspace));
    creators.set(keyspace, create);
    return create();
  }

  return {
    inspect: (name, wanted) => session.untilClosed(use(name, (table) => table.inspect(wanted))),
    write: (write) =>
      session.untilClosed(
        use(write.table.name, async (table) => {
          if (!write.from) await ensureMarksTable(table.keyspace);
          return table.write(write);
        }),
      ),
    version: async () =>
      (await session.untilClosed(session.query("SELECT release_version FROM system.local"))).rows[0]?.release_version,
    read: (wanted) => session.untilClosed(use(wanted.name, (table) => table.read(wanted))),
    close: () => session.close(),
  };
}
