// PostgreSQL refuses to update or delete in a table that publishes those changes and has no replica identity. So there are
// two publications: one of all changes, and one of inserts and truncates only. Each names its tables one by one.

import type { CapturedTable, Trouble } from "../../model/capture.js";
import { quoted, sqlFile } from "../../model/sql-template.js";
import { formatSourceTable } from "../../model/table-name.js";
import { type CatalogTable, keyNames, type TablePart } from "../database/captured-tables.js";
import { type CaptureDatabase, stateOf } from "./database.js";
import { publicationsOf } from "./slot.js";

/** How long the source's writers may have to wait behind a lock. It is less than the default `deadlock_timeout`. */
const LOCK_TIMEOUT = "300ms";

/** A timeout, a deadlock, or a table that was dropped or published meanwhile. The next look tries again. */
const PASSING_STATES = /^(57014|55P03|40P01|42P01|42704|42710|3F000)$/;
const NOT_ALLOWED = "42501";

/** A table with the state of its entries. `publishedAs` is undefined while they wait for a lock. */
export interface PublishedTable extends CatalogTable {
  publishedAs: string | undefined;
  trouble?: Trouble;
}

/** A table or a partition in a publication. */
interface Entry {
  publication: string;
  oid: string;
  name: string;
  id?: string;
}

export class Publications {
  constructor(
    private readonly database: CaptureDatabase,
    private readonly slot: string,
  ) {}

  async create(existing: string[]): Promise<void> {
    const [all, inserts] = publicationsOf(this.slot);
    if (!existing.includes(all)) await this.database.query(`CREATE PUBLICATION ${all}`);
    if (!existing.includes(inserts))
      await this.database.query(`CREATE PUBLICATION ${inserts} WITH (publish = 'insert, truncate')`);
  }

  async drop(): Promise<void> {
    await this.database.query(`DROP PUBLICATION IF EXISTS ${publicationsOf(this.slot).join(", ")}`);
  }

  /**
   * Makes the publications have these tables and no others. What a transaction wrote before a table was added is never
   * published, so the table is locked against writers. A slot that is yet to be made waits for those by itself.
   */
  async publish(tables: CatalogTable[], { hasSlot }: { hasSlot: boolean }): Promise<PublishedTable[]> {
    const wanted = tables.map((table) => this.entriesFor(table));
    let present = await this.entries();
    const allWanted = new Set(wanted.flat().map(keyOf));
    const unwanted = [...present.values()].filter((entry) => !allWanted.has(keyOf(entry)));
    for (const { publication, name } of unwanted)
      await this.alter([`ALTER PUBLICATION ${publication} DROP TABLE ONLY ${name}`]);
    const refused = new Set<number>();
    let isAltered = false;
    for (const [at, entries] of wanted.entries()) {
      const missing = entries.filter((entry) => !present.has(keyOf(entry)));
      if (missing.length === 0) continue;
      const locks = hasSlot ? [`LOCK TABLE ${missing.map(({ name }) => name).join(", ")} IN SHARE MODE`] : [];
      const additions = missing.map(
        ({ publication, name }) => `ALTER PUBLICATION ${publication} ADD TABLE ONLY ${name}`,
      );
      // An addition waits for a VACUUM without keeping out writers, so it comes before the lock.
      if (!tables[at]?.isOwned || (await this.alter([...additions, ...locks])) === NOT_ALLOWED) refused.add(at);
      else isAltered = true;
    }
    if (isAltered) present = await this.entries();
    return tables.map((table, at) => {
      if (refused.has(at)) return { ...table, publishedAs: "", trouble: notOwned(table) };
      const ids = wanted[at]?.map((entry) => present.get(keyOf(entry))?.id) ?? [];
      return { ...table, publishedAs: ids.includes(undefined) ? undefined : ids.join(), trouble: troubleWith(table) };
    });
  }

  /**
   * A partitioned table's entry covers partitions that are yet to be made. That is safe only if they inherit a key, as
   * they do not inherit a replica identity.
   */
  private entriesFor(table: CatalogTable): Entry[] {
    const [all, inserts] = publicationsOf(this.slot);
    const { oid, parts, key } = table;
    const name = `${quoted(table.table.schema)}.${quoted(table.table.name)}`;
    if (parts.some((part) => !hasIdentity(table, part))) return [{ publication: inserts, oid, name }];
    if (key.length > 0 && table.hasPrimaryKey) return [{ publication: all, oid, name }];
    return parts.filter(({ isLogged }) => isLogged).map(({ oid, name }) => ({ publication: all, oid, name }));
  }

  private async entries(): Promise<Map<string, Entry>> {
    const rows = await this.database.query(sqlFile("source/capture-published"), publicationsOf(this.slot));
    const entries = rows.map(([publication, oid, name, id]) => ({ publication, oid, name, id }) as Entry);
    return new Map(entries.map((entry) => [keyOf(entry), entry]));
  }

  /** Runs statements as one transaction. Returns the SQLSTATE of a failure that leaves the other tables alone. */
  private async alter(statements: string[]): Promise<string | undefined> {
    try {
      await this.database.query(
        [`BEGIN; SET LOCAL statement_timeout = '${LOCK_TIMEOUT}'`, ...statements, "COMMIT"].join("; "),
      );
      return undefined;
    } catch (error) {
      const state = stateOf(error) ?? "";
      if (state !== NOT_ALLOWED && !PASSING_STATES.test(state)) throw error;
      await this.database.query("ROLLBACK");
      return state;
    }
  }
}

function keyOf({ publication, oid }: Entry): string {
  return `${publication} ${oid}`;
}

/** Whether the log says which row an update or a delete means. */
function hasIdentity(table: CatalogTable, { logsAllColumns, identity }: TablePart): boolean {
  const key = keyNames(table);
  return logsAllColumns || (key.length > 0 && key.every((name) => identity.includes(name)));
}

export function troubleWith(table: CatalogTable): Trouble | undefined {
  const name = formatSourceTable(table.table);
  const unlogged = table.parts.find(({ isLogged }) => !isLogged);
  if (unlogged) {
    return {
      message: `The partition ${unlogged.name} of ${name} is unlogged or foreign, so its changes are not captured`,
      fix: `Run \`ALTER TABLE ${unlogged.name} SET LOGGED\` at the source, or detach it.`,
    };
  }
  if (table.parts.some((part) => part.isSetToFull && !part.logsAllColumns)) {
    return {
      message: `${name} has generated columns in its replica identity, so its updates and deletes are not captured`,
      fix: "Give it a primary key without them, and `REPLICA IDENTITY DEFAULT`.",
    };
  }
  const statements = table.parts
    .filter((part) => !hasIdentity(table, part))
    .map((part) => `ALTER TABLE ${part.name} REPLICA IDENTITY FULL`);
  if (statements.length === 0) return undefined;
  return {
    message: `${name} has no replica identity, so its updates and deletes are not captured`,
    fix: `Run \`${statements.join("; ")}\` at the source. A worker then follows it fully, and repairs what it has missed.`,
  };
}

export function notOwned({ table }: CatalogTable): Trouble {
  return {
    message: `${formatSourceTable(table)} is not captured, since only its owner may publish it`,
    fix: "Make the user of `source.database` a member of the role that owns it, with `GRANT owner TO user`, or skip it in `map`.",
  };
}

export function awaitsLock({ table }: CatalogTable): Trouble {
  return {
    message: `${formatSourceTable(table)} is not captured yet, since an open transaction or a VACUUM keeps it from being published`,
    fix: "The worker keeps trying. If this lasts, pg_locks at the source shows which session is in the way.",
  };
}

export function leftOutColumns({ table, generated }: Pick<CapturedTable, "table" | "generated">): Trouble | undefined {
  if (!generated) return undefined;
  return {
    message: `${formatSourceTable(table)} is captured without its generated columns, which the log does not carry: ${generated.join(", ")}`,
    fix: "If you need them, compute them with `addColumns` in its `map` entry.",
  };
}
