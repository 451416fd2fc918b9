import type { Dialect } from "../change.js";
import { alterTable, isPrimaryIndex } from "./alter-table.js";
import { createTable } from "./create-table.js";
import { Cursor, phrases } from "./cursor.js";
import { findNamedTables, findRedefinition } from "./named-tables.js";
import {
  type DdlEffect,
  DROPS_TABLE,
  KEY_IS_GONE,
  type ParsedDdl,
  RENAMES_TABLE,
  Unsupported,
  unlessUnsupported,
} from "./parsed-ddl.js";
import { findRenames } from "./renames.js";
import { is, nest, type Token, tokenize } from "./tokens.js";

export type { DdlColumn, DdlEffect, ParsedDdl } from "./parsed-ddl.js";

/** The longest statement: far above a table of a thousand columns, and short enough for the tokenizer's patterns. */
const MAX_LENGTH = 1_000_000;

const SEVERAL_STATEMENTS = "it holds more than one statement";

const HARMLESS_VERBS = phrases(`GRANT, REVOKE, DENY, COMMENT, ANALYZE, AUDIT, NOAUDIT, ASSOCIATE, DISASSOCIATE, PURGE,
  OPTIMIZE, FLUSH, VACUUM, REINDEX`);
const VERBS = [...phrases("CREATE, ALTER, DROP, TRUNCATE, RENAME, FLASHBACK"), ...HARMLESS_VERBS];

/** Objects whose bodies hold statements of their own, which are not run now. */
const PROGRAMS = phrases("TRIGGER, PROCEDURE, FUNCTION, PACKAGE, TYPE BODY, EVENT");
const HOLD_NO_ROWS = [
  ...PROGRAMS,
  ...phrases("INDEX, VIEW, MATERIALIZED VIEW LOG, SEQUENCE, SYNONYM, DATABASE LINK, ROLE, STATISTICS, TEMPORARY TABLE"),
  ...phrases("PROFILE, DIRECTORY"),
];
/** Dropping one of these may take tables or columns along. */
const CONTAINERS = phrases("DATABASE, SCHEMA, USER, TABLESPACE, CLUSTER");
const OBJECT_TYPES = [...HOLD_NO_ROWS, ...CONTAINERS, ...phrases("TABLE, MATERIALIZED VIEW, TYPE, COLUMN")];

/** All that a `ParsedDdl` can have as its `operation` and its `objectType`. */
export const DDL_WORDS = {
  operations: ["unknown", ...VERBS.map((verb) => verb.toLowerCase())] as const,
  objectTypes: OBJECT_TYPES.map((type) => type.toLowerCase()) as [string, ...string[]],
};

/** Finds what a statement does to a table. Whatever may change rows and is not understood is `unsupported`. */
export function parseDdl(statement: string, dialect: Dialect): ParsedDdl {
  const tokens = [...tokenize(statement.slice(0, MAX_LENGTH), dialect)];
  const rest = new Cursor(tokens, dialect);
  const heading = readHeading(rest);
  const harmless: ParsedDdl = { ...named(heading), effects: [], renames: [], tables: [], moves: [] };
  const swap = heading.verb === undefined ? findRedefinition(new Cursor(tokens, dialect)) : undefined;
  if (swap) return { ...harmless, operation: "rename", objectType: "table", ...swap };
  if (heading.object === "TABLE" && heading.verb === "CREATE")
    harmless.creates = heading.replaces ? "replacing" : rest.sees("IF NOT EXISTS") ? "if-missing" : "new";
  // A statement whose names cannot be read is unsupported below too, which holds the table that it was filed under.
  if (heading.object === "TABLE")
    Object.assign(
      harmless,
      unlessUnsupported(() => findNamedTables(heading.verb, rest)),
    );
  try {
    if (tokens.length === 0) throw new Unsupported("the record has no statement, so what it does to rows is not known");
    if (PROGRAMS.includes(heading.object ?? "") && heading.verb !== "DROP") return harmless;
    if (statement.length > MAX_LENGTH) throw new Unsupported(`it is longer than ${MAX_LENGTH} characters`);
    const effects = effectsOf(new Cursor(onlyStatement(tokens), dialect));
    // Oracle logs the move of a dropped table into its recycle bin as a rename.
    if (harmless.moves.length === 0 && harmless.tables.some(({ fate }) => fate)) throw new Unsupported(DROPS_TABLE);
    if (harmless.moves.length === 0 && heading.verb === "RENAME") throw new Unsupported(RENAMES_TABLE);
    return { ...harmless, effects, renames: effects.filter((effect) => effect.kind === "rename") };
  } catch (error) {
    if (!(error instanceof Unsupported)) throw error;
    // No part of a record with several statements is followed.
    if (error.message === SEVERAL_STATEMENTS) harmless.moves = [];
    return { ...harmless, unsupported: error.message, renames: findRenames(new Cursor(tokens, dialect)) };
  }
}

interface Heading {
  verb?: string;
  object?: string;
  replaces?: boolean;
}

/** Reads up to the object's name, skipping words such as UNIQUE, EDITIONABLE or DEFINER = x. */
function readHeading(cursor: Cursor): Heading {
  if (cursor.take("EXEC SP_RENAME", "EXECUTE SP_RENAME", "SP_RENAME")) return { verb: "SP_RENAME", object: "TABLE" };
  const verb = cursor.take(...VERBS);
  if (verb === undefined) return {};
  if (verb === "GRANT" || verb === "REVOKE" || verb === "DENY") return { verb };
  if (verb === "TRUNCATE" || verb === "RENAME") return { verb, object: cursor.take("TABLE", "CLUSTER") ?? "TABLE" };
  const replaces = cursor.take("OR REPLACE") !== undefined;
  while (!cursor.done && !cursor.sees(...OBJECT_TYPES, "(", ";")) cursor.next();
  return { verb, object: cursor.take(...OBJECT_TYPES), replaces };
}

function named({ verb = "unknown", object }: Heading): Pick<ParsedDdl, "operation" | "objectType"> {
  const operation = verb === "SP_RENAME" ? "alter" : verb.toLowerCase();
  return object ? { operation, objectType: object.toLowerCase() } : { operation };
}

function onlyStatement(tokens: Token[]): Token[] {
  const end = tokens.findLastIndex((token) => !is(token, ";") && !is(token, "/")) + 1;
  const statement = tokens.slice(0, end);
  if (statement.some((token) => is(token, ";"))) throw new Unsupported(SEVERAL_STATEMENTS);
  return nest(statement);
}

function effectsOf(cursor: Cursor): DdlEffect[] {
  const { verb, object = "" } = readHeading(cursor);
  if (verb === undefined) throw cursor.notUnderstood();
  if (HARMLESS_VERBS.includes(verb)) return [];
  // SQL Server needs no semicolon between statements.
  if (cursor.has("ALTER TABLE", "DROP TABLE", "TRUNCATE TABLE")) throw new Unsupported(SEVERAL_STATEMENTS);
  if (verb === "SP_RENAME") return renameByProcedure(cursor);
  if (object === "TABLE") return tableEffects(verb, cursor);
  if (verb === "DROP" && object === "INDEX" && isPrimaryIndex(cursor)) throw new Unsupported(KEY_IS_GONE);
  // PostgreSQL's CASCADE also drops the columns that depend on the object.
  if (HOLD_NO_ROWS.includes(object) && !(verb === "DROP" && object === "FUNCTION" && cursor.has("CASCADE"))) return [];
  if (CONTAINERS.includes(object) && (verb === "CREATE" || (verb === "ALTER" && !cursor.has("RENAME")))) return [];
  if (object === "TYPE" && verb === "CREATE") return [];
  throw new Unsupported(`what ${verb} ${object || "of such an object"} does to the table's rows is not known`);
}

function tableEffects(verb: string, cursor: Cursor): DdlEffect[] {
  if (verb === "CREATE") return createTable(cursor);
  if (verb === "ALTER") return alterTable(cursor);
  if (verb === "DROP") throw new Unsupported(DROPS_TABLE);
  if (verb === "RENAME") return [];
  if (verb === "FLASHBACK") throw new Unsupported("it puts back earlier rows");
  cursor.qualifiedName();
  if (cursor.has("WITH", "PARTITION")) throw new Unsupported("it removes only some rows, without a record of each");
  return [{ kind: "truncate" }];
}

/** SQL Server's `sp_rename 'dbo.item.old', 'new', 'COLUMN'`. */
function renameByProcedure(cursor: Cursor): DdlEffect[] {
  const [path, to, kind] = cursor.items().map((item) => item.string());
  if (kind?.toUpperCase() === "INDEX") return [];
  const from = [...tokenize(path ?? "", cursor.dialect)].at(-1)?.text;
  if (!from || !to || kind?.toUpperCase() !== "COLUMN") throw new Unsupported("it may rename the table");
  return [{ kind: "rename", from, to }];
}
