import oracledb from "oracledb";
import type { Cell } from "../../model/column.js";
import { quoted, sqlFile } from "../../model/sql-template.js";
import type { DatabaseSettings } from "../../settings/database-settings.js";
import { type Driver, type Parameter, ROWS_PER_FETCH, type Session } from "./driver.js";
import { laterKey } from "./key-order.js";
import { fixFor, isOutage, openConnection } from "./oracle-connection.js";
import type { SourceColumn } from "./source-rows.js";

export const oracle: Driver = {
  connect,
  isOutage,
  fixFor,
  selected,
  storedAs: (column, text) => (text === null || canHold(column, text) ? [text] : []),
  parameter: (number) => `:p${number}`,
  after(key) {
    const later = laterKey(
      key.map(({ column, number }) => ({ isLater: `${column} > :p${number}`, isEqual: `${column} = :p${number}` })),
    );
    // Oracle has no > for tuples. The first term lets it enter the index at the right place.
    return `${key[0]?.column} >= :p1 AND ${later}`;
  },
  rowAddress: { selected: ["CAST(t.ROWID AS VARCHAR2(4000))"], sorted: ["t.ROWID"] },
  hexPrefix: "",
};

/** Selects a column as text: the driver would make floats of numbers, and local times with milliseconds of times. */
function selected({ name, type, sqlType = "" }: SourceColumn): string {
  const column = quoted(name);
  if (sqlType === "XMLTYPE") return `XMLSERIALIZE(CONTENT ${column} AS CLOB)`;
  if (sqlType === "JSON") return `JSON_SERIALIZE(${column} RETURNING CLOB)`;
  if (sqlType.endsWith("LOCAL TIME ZONE")) return `LTRIM(TO_CHAR(CAST(${column} AS TIMESTAMP(9) WITH TIME ZONE)))`;
  if (type === "string" || type === "binary" || type === "boolean") return column;
  return /^(NUMBER|FLOAT)/.test(sqlType) ? `TO_CHAR(${column}, 'TM9')` : `LTRIM(TO_CHAR(${column}))`;
}

/** A DATE has no fraction of a second, and a NUMBER is finite and below 1e126. */
function canHold({ sqlType = "" }: SourceColumn, text: string): boolean {
  if (sqlType === "DATE") return !text.includes(".");
  return !/^(NUMBER|FLOAT)/.test(sqlType) || /^-?\d{1,126}(\.|$)/.test(text);
}

const TEXT_TYPES = new Map<string, oracledb.DbType>([
  ["CHAR", oracledb.DB_TYPE_CHAR],
  ["NCHAR", oracledb.DB_TYPE_NCHAR],
  ["NVARCHAR2", oracledb.DB_TYPE_NVARCHAR],
]);

/**
 * Binds a parameter as its column's type. Against a VARCHAR2, Oracle would turn a RAW into upper-case text, compare a
 * CHAR without padding, and pass national text through the database's character set. Numbers and times stay text, which
 * Oracle reads by the session's formats.
 */
export function bindOf({ text, sqlType = "" }: Parameter): oracledb.BindParameter {
  if (sqlType === "RAW") return { type: oracledb.DB_TYPE_RAW, val: text === null ? null : Buffer.from(text, "hex") };
  // The format of LOCAL TIME ZONE has no zone, and the session's zone is UTC.
  const val = text !== null && sqlType.endsWith("LOCAL TIME ZONE") ? text.replace(/ \+00:00$/, "") : text;
  return { type: TEXT_TYPES.get(sqlType) ?? oracledb.DB_TYPE_VARCHAR, val };
}

async function connect(url: URL, settings: DatabaseSettings): Promise<Session> {
  const connection = await openConnection(url, settings);
  // A connection that is lost cannot be closed.
  const close = (): Promise<void> => connection.close().catch(() => {});
  await connection.execute(sqlFile("source/oracle-session")).catch(async (error: unknown) => {
    await close();
    throw error;
  });
  return {
    async *rows(sql, parameters) {
      const binds = Object.fromEntries(parameters.map((value, index) => [`p${index + 1}`, bindOf(value)]));
      const result = await connection.execute<unknown[]>(sql, binds, { resultSet: true, fetchTypeHandler: wholeLobs });
      const resultSet = result.resultSet as oracledb.ResultSet<unknown[]>;
      const fetch = (): Promise<unknown[][]> => resultSet.getRows(ROWS_PER_FETCH);
      try {
        for (let page = await fetch(); page.length > 0; page = await fetch()) yield page.map((row) => row.map(textOf));
      } finally {
        await resultSet.close().catch(() => {});
      }
    },
    close,
  };
}

function wholeLobs({ dbType }: oracledb.Metadata<unknown>): oracledb.FetchTypeResponse | undefined {
  if (dbType === oracledb.DB_TYPE_BLOB) return { type: oracledb.BUFFER };
  return dbType === oracledb.DB_TYPE_CLOB || dbType === oracledb.DB_TYPE_NCLOB ? { type: oracledb.STRING } : undefined;
}

function textOf(value: unknown): Cell {
  if (value === null) return null;
  return Buffer.isBuffer(value) ? value.toString("hex") : String(value);
}
