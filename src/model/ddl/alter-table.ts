import type { Dialect } from "../change.js";
import { findByName } from "../names.js";
import { addColumn, isConstraint, modifyColumn, readColumnDefinition } from "./column-definition.js";
import { readPrimaryKey } from "./create-table.js";
import { type Cursor, phrases } from "./cursor.js";
import { takeTableRename } from "./named-tables.js";
import { type DdlEffect, KEY_IS_GONE, MOVES_ROWS, RENAMES_TABLE, Unsupported } from "./parsed-ddl.js";

/** Oracle puts no separator between clauses, so each of these phrases begins a new clause. */
const ORACLE_CLAUSES = phrases(`ADD, MODIFY, DROP, RENAME, SET UNUSED, TRUNCATE PARTITION, TRUNCATE SUBPARTITION,
  EXCHANGE PARTITION, EXCHANGE SUBPARTITION, DISABLE PRIMARY KEY`);

/** Clauses that move rows in or out of a table without logging them. */
const ROW_MOVES = phrases(`DROP PARTITION, DROP PARTITIONS, DROP SUBPARTITION, DROP SUBPARTITIONS, TRUNCATE, EXCHANGE,
  ATTACH, DETACH, SWITCH, DISCARD, IMPORT`);

/** Clauses that change no rows or columns. */
const HARMLESS = phrases(`ADD PARTITION, ADD SUBPARTITION, ADD VALUES, SPLIT, MERGE, COALESCE, REORGANIZE,
  REBUILD, ANALYZE, OPTIMIZE, PARTITION BY, REMOVE PARTITIONING, SET INTERVAL, SET SUBPARTITION, SET PARTITIONING,
  MODIFY PARTITION, MODIFY SUBPARTITION, MODIFY DEFAULT ATTRIBUTES, MODIFY LOB (...), MODIFY CONSTRAINT, MODIFY PRIMARY KEY,
  MODIFY UNIQUE, DROP UNIQUE, DROP INDEX, DROP FOREIGN KEY, DROP CHECK, DROP SUPPLEMENTAL LOG,
  DROP VALUES, DROP UNUSED COLUMNS, DROP COLUMNS CONTINUE, RENAME INDEX, RENAME KEY,
  RENAME PARTITION, RENAME SUBPARTITION, ALTER INDEX, ALTER CONSTRAINT, ALTER CHECK, VALIDATE, CHECK, NOCHECK,
  ENABLE, DISABLE, MOVE, SHRINK, ALLOCATE, DEALLOCATE, STORAGE, PCTFREE, PCTUSED, INITRANS, LOGGING, NOLOGGING, CACHE,
  NOCACHE, RESULT_CACHE, COMPRESS, NOCOMPRESS, ROW STORE, COLUMN STORE, PARALLEL, NOPARALLEL, MONITORING, NOMONITORING,
  INMEMORY, NO INMEMORY, READ ONLY, READ WRITE, FLASHBACK ARCHIVE, NO FLASHBACK ARCHIVE, ANNOTATIONS, COMMENT,
  ALGORITHM, LOCK, FORCE, AUTO_INCREMENT, ROW_FORMAT, KEY_BLOCK_SIZE, STATS_PERSISTENT, DEFAULT CHARACTER SET,
  DEFAULT CHARSET, DEFAULT COLLATE, CHARACTER SET, CHARSET, COLLATE, ENGINE = INNODB, ENGINE INNODB, OWNER TO,
  REPLICA IDENTITY, CLUSTER ON, SET TABLESPACE, SET LOGGED, RESET, CONVERT TO CHARACTER SET UTF8MB4, TABLESPACE, SET (...),
  SET ACCESS METHOD, SET WITHOUT CLUSTER`);

/** Clauses that are harmless in one dialect only. In another, their last word may be a column's name. */
const HARMLESS_IN: Partial<Record<Dialect, string[]>> = {
  oracle: phrases(`DROP IDENTITY, ADD OVERFLOW TABLESPACE, ADD OVERFLOW STORAGE, ADD OVERFLOW PCTFREE, OVERFLOW, ILM,
    MAXTRANS, PCTTHRESHOLD, MAPPING TABLE, FILESYSTEM_LIKE_LOGGING, MEMOPTIMIZE, NO MEMOPTIMIZE, MINIMIZE, NOMINIMIZE,
    ROW ARCHIVAL, NO ROW ARCHIVAL, INDEXING, DEFAULT COLLATION, SET STORE IN, FOR STAGING, NOT FOR STAGING,
    ADD CLUSTERING BY, MODIFY CLUSTERING BY, MODIFY CLUSTERING YES ON, MODIFY CLUSTERING NO ON, DROP CLUSTERING,
    MODIFY NESTED TABLE, MODIFY VARRAY, MODIFY NONPARTITIONED`),
  mysql: phrases(`DROP KEY, COMPRESSION, ENCRYPTION, PAGE_COMPRESSED, PAGE_COMPRESSION_LEVEL, AUTOEXTEND_SIZE, MAX_ROWS,
    MIN_ROWS, AVG_ROW_LENGTH, PACK_KEYS, CHECKSUM, DELAY_KEY_WRITE, STATS_AUTO_RECALC, STATS_SAMPLE_PAGES,
    SECONDARY_ENGINE, SECONDARY_LOAD, SECONDARY_UNLOAD, ENGINE = MYISAM, ENGINE MYISAM`),
};

const HARMLESS_COLUMN_CHANGES = phrases(`SET DEFAULT, DROP DEFAULT, SET NOT NULL, DROP NOT NULL, SET VISIBLE,
  SET INVISIBLE, SET STATISTICS, SET STORAGE, SET COMPRESSION, SET GENERATED, ADD GENERATED, DROP IDENTITY, RESTART`);

const DROPS_KEY = phrases("DROP PRIMARY KEY, DISABLE PRIMARY KEY, MODIFY PRIMARY KEY DISABLE");
const ENDS_CONSTRAINT = phrases("DROP CONSTRAINT, DISABLE CONSTRAINT, DISABLE NOVALIDATE CONSTRAINT");

const AFTER_DROP = phrases("CASCADE CONSTRAINTS, CASCADE, RESTRICT, INVALIDATE, ONLINE");

/** Reads what follows `ALTER TABLE`. */
export function alterTable(cursor: Cursor): DdlEffect[] {
  cursor.take("IF EXISTS");
  if (cursor.dialect === "postgresql") cursor.take("ONLY");
  cursor.qualifiedName();
  cursor.take("WITH CHECK", "WITH NOCHECK");
  const effects = effectsOf(cursor);
  // A key that takes the old one's place is judged where the table's key is known.
  const hasNewKey = effects.some(({ kind }) => kind === "create");
  if (!hasNewKey && cursor.splitBefore(",", ...ORACLE_CLAUSES).some(dropsKey)) throw new Unsupported(KEY_IS_GONE);
  if (cursor.dialect === "mysql" || cursor.dialect === "sqlserver") checkIndependent(effects, cursor);
  return hasNewKey ? effects.filter(({ kind }) => kind !== "constraint") : effects;
}

function dropsKey(clause: Cursor): boolean {
  clause.take(",");
  return clause.has(...DROPS_KEY) || (clause.take("DROP INDEX", "DROP KEY") !== undefined && isPrimaryIndex(clause));
}

/** Whether the next name is PRIMARY, which is MySQL's name for the index of a primary key. */
export function isPrimaryIndex(cursor: Cursor): boolean {
  return cursor.peek()?.text.toUpperCase() === "PRIMARY";
}

function effectsOf(cursor: Cursor): DdlEffect[] {
  if (cursor.dialect === "oracle") {
    // A lifecycle policy runs to the end of the statement, and has the words of other clauses in it.
    const [clauses = cursor] = cursor.splitBefore("ILM ADD POLICY");
    return clauses.sees("ILM") ? [] : clauses.splitBefore(...ORACLE_CLAUSES).flatMap(readClause);
  }
  if (cursor.dialect !== "sqlserver") return cursor.items().flatMap(readClause);
  // SQL Server has one verb, then a list.
  const [statement = cursor] = cursor.splitBefore();
  if (statement.take("ADD")) return statement.items().flatMap(addItem);
  if (statement.take("DROP COLUMN")) return statement.items().flatMap(drop);
  if (statement.sees("DROP") && statement.has("COLUMN")) throw statement.notUnderstood();
  return statement.take("DROP CONSTRAINT") ? statement.items().map(constraint) : readClause(statement);
}

function readClause(clause: Cursor): DdlEffect[] {
  if (clause.sees(...ROW_MOVES) || clause.has("INCLUDING ROWS")) throw new Unsupported(MOVES_ROWS);
  if (clause.sees(...DROPS_KEY)) return [];
  if (clause.take(...ENDS_CONSTRAINT, "RENAME CONSTRAINT")) return [constraint(clause)];
  if (clause.has("DISABLE") && clause.take("MODIFY CONSTRAINT")) return [constraint(clause)];
  if (clause.sees(...HARMLESS, ...(HARMLESS_IN[clause.dialect] ?? []))) return [];
  if (clause.take("ADD COLUMN", "ADD")) return listed(clause).flatMap(addItem);
  if (clause.take("MODIFY COLUMN", "MODIFY"))
    return listed(clause).flatMap((item) => modifyColumn(readColumnDefinition(item)));
  if (clause.take("ALTER COLUMN", "ALTER")) return alterColumn(clause);
  if (clause.take("CHANGE COLUMN", "CHANGE")) return changeColumn(clause);
  if (clause.take("DROP COLUMN", "DROP", "SET UNUSED COLUMN", "SET UNUSED")) return drop(clause);
  if (clause.sees("SET SCHEMA")) throw new Unsupported(RENAMES_TABLE);
  if (takeTableRename(clause)) return [];
  if (clause.take("RENAME COLUMN", "RENAME")) return renameColumn(clause);
  throw clause.notUnderstood();
}

function constraint(clause: Cursor): DdlEffect {
  clause.take("CONSTRAINT");
  clause.take("IF EXISTS");
  const name = clause.name();
  return { kind: "constraint", name, to: clause.take("TO") && clause.name() };
}

/** The items in the parentheses that come next, else the one item that does. */
function listed(clause: Cursor): Cursor[] {
  const items = clause.group()?.items();
  if (items && !clause.done && !clause.sees("LOB", "XMLTYPE", "JSON", ...HARMLESS)) throw clause.notUnderstood();
  // Oracle takes no list without parentheses.
  if (!items && clause.has(",") && !isConstraint(clause)) throw clause.notUnderstood();
  return items ?? [clause];
}

function addItem(item: Cursor): DdlEffect[] {
  if (!isConstraint(item)) return addColumn(item);
  // The key is all that such a statement shows of its table.
  const key = item.sees("SUPPLEMENTAL") ? undefined : readPrimaryKey(item);
  return key ? [{ kind: "create", columns: [], ...key }] : [];
}

function drop(clause: Cursor): DdlEffect[] {
  clause.take("IF EXISTS");
  const items = clause.group()?.items();
  const names = (items ?? [clause]).map((item) => item.name());
  while (clause.take(...AFTER_DROP));
  if (clause.take("CHECKPOINT")) clause.next();
  for (const item of [...(items ?? []), clause]) item.expectEnd();
  return names.map((name) => ({ kind: "drop", name }));
}

function renameColumn(clause: Cursor): DdlEffect[] {
  const from = clause.name();
  if (!clause.take("TO")) throw clause.notUnderstood();
  const to = clause.name();
  clause.expectEnd();
  return [{ kind: "rename", from, to }];
}

function changeColumn(clause: Cursor): DdlEffect[] {
  const from = clause.name();
  const definition = readColumnDefinition(clause);
  const to = definition.column.name;
  return [...(from === to ? [] : [{ kind: "rename", from, to } as const]), ...modifyColumn(definition)];
}

function alterColumn(clause: Cursor): DdlEffect[] {
  if (clause.dialect === "sqlserver") return modifyColumn(readColumnDefinition(clause));
  const name = clause.name();
  if (clause.sees(...HARMLESS_COLUMN_CHANGES)) return [];
  if (!clause.take("TYPE", "SET DATA TYPE")) throw clause.notUnderstood();
  if (clause.has("USING")) throw new Unsupported(`it computes new values for ${name}`);
  return modifyColumn(readColumnDefinition(clause, name));
}

/** Refuses clauses that affect each other. MySQL and SQL Server apply them all at once, and stagemerge one by one. */
function checkIndependent(effects: DdlEffect[], statement: Cursor): void {
  const introduced = new Set<string>();
  for (const effect of effects) {
    const freed = effect.kind === "rename" ? effect.from : effect.kind === "drop" ? effect.name : undefined;
    if (freed && introduced.has(freed.toLowerCase()))
      throw new Unsupported(`it gives the name ${freed} to another column`);
    if (effect.kind === "rename") introduced.add(effect.to.toLowerCase());
    if (effect.kind === "add") introduced.add(effect.column.name.toLowerCase());
  }
  const added = effects.filter((effect) => effect.kind === "add");
  // MySQL makes a key's columns NOT NULL, which fills a new one with zeros.
  const keys = effects.flatMap((effect) => (effect.kind === "create" && effect.keys) || []);
  const isFilledByKey = added.some(({ column, fill }) => fill === undefined && findByName(keys, column.name, String));
  if (isFilledByKey || (added.length > 0 && statement.items().some(setsDefault))) {
    throw new Unsupported("it adds a column and, apart from that, a default or a key that may fill it");
  }
}

function setsDefault(clause: Cursor): boolean {
  if (clause.dialect === "mysql") return clause.has("SET DEFAULT");
  return clause.has("DEFAULT") && clause.has("FOR");
}
