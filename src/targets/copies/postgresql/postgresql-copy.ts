// A copy in PostgreSQL. Each write is one transaction, which takes the table's lock, compares the mark, applies the
// rows and moves the mark. So readers see whole plans, and a write that fails or is repeated changes nothing.
import type { Cell } from "../../../model/column.js";
import type { CopyContents, CopyName, CopyState, CopyTable, CopyTarget, CopyWrite } from "../../../model/copy.js";
import type { CopySettings } from "../../../settings/copies/copy-settings.js";
import { find, hasRows, writeMark } from "./catalog.js";
import { createMarks, lockTable } from "./locks.js";
import { merge } from "./merge.js";
import { refill } from "./refill.js";
import { checkDatabase, checkTable } from "./refusals.js";
import { Sessions } from "./sessions.js";
import { statement } from "./sql.js";
import { type PgTable, pgName, pgTable } from "./table.js";
import { cellOf, replacingNul } from "./values.js";

export function openPostgresqlCopy(settings: CopySettings): CopyTarget {
  return new PostgresqlCopy(settings);
}

class PostgresqlCopy implements CopyTarget {
  private readonly sessions: Sessions;

  constructor(private readonly settings: CopySettings) {
    this.sessions = new Sessions(settings);
  }

  inspect(copyName: CopyName, wanted?: CopyTable): Promise<CopyState> {
    return this.sessions.transaction(async (session) => {
      const name = pgName(copyName);
      const found = await find(session, name);
      if (wanted) {
        checkDatabase(name, found);
        await checkTable(session, pgTable(wanted, this.settings), found);
      }
      const { mark, table, isLost } = found;
      if (!table) return { mark, isLost: true, hasRows: false };
      return { mark, isLost, hasRows: await hasRows(session, name, table) };
    });
  }

  write(write: CopyWrite): Promise<boolean> {
    return this.sessions.transaction(async (session) => {
      const name = pgName(write.table.name);
      if (!(await lockTable(session, name))) return false;
      const found = await find(session, name);
      if (found.mark?.fence !== write.from?.fence) return false;
      checkDatabase(name, found);
      if (!found.hasMarks) await createMarks(session, name);
      if (write.kind === "mark") await writeMark(session, name, write.to);
      else {
        const table = pgTable(write.table, this.settings);
        await checkTable(session, table, found);
        const layout = await (write.kind === "merge"
          ? merge(session, table, found, write)
          : refill(session, table, found, write));
        await writeMark(session, name, write.to, layout);
      }
      return true;
    });
  }

  version(): Promise<string> {
    return this.sessions.transaction(async (session) => String(await session.run("SHOW server_version")));
  }

  async read(table: CopyTable): Promise<CopyContents> {
    const { replaceNul } = this.settings;
    const rows = this.pagesOf(pgTable(table, this.settings));
    if (replaceNul === undefined) return { rows };
    return { rows, asStored: (cells) => cells.map((cell) => cell && replacingNul(cell, replaceNul)) };
  }

  async close(): Promise<void> {
    this.sessions.close();
  }

  private async *pagesOf({ name, columns }: PgTable): AsyncGenerator<Cell[][]> {
    const session = this.sessions.take();
    try {
      await session.begin();
      await session.run(statement("read", { table: name.sql, columns: columns.map(({ sql }) => sql) }));
      for (;;) {
        const page = await session.runLong(statement("fetch"));
        if (page.length === 0) return;
        yield page.map((row) => columns.map(({ type }, index) => cellOf(row[index] as Cell, type)));
      }
    } finally {
      await this.sessions.discard(session);
    }
  }
}
