import { quoted } from "../../model/sql-template.js";
import type { Driver } from "./driver.js";
import { fixFor, isOutage } from "./mysql-connection.js";
import { after, allDigits, literalOf, markOf, storedAs } from "./mysql-keys.js";
import { MysqlSession } from "./mysql-session.js";
import { baseType, isGeometry, mysqlSpellerFor } from "./mysql-types.js";
import type { SourceColumn } from "./source-rows.js";

/** MySQL and MariaDB. */
export const mysql: Driver = {
  connect: MysqlSession.open,
  isOutage,
  fixFor,
  selected,
  spellerFor: mysqlSpellerFor,
  markOf,
  storedAs,
  parameter: (_, parameter) => literalOf(parameter),
  after,
  limit: (rows) => `LIMIT ${rows}`,
  // A sort would compare only the first bytes of a long key.
  byPrimaryKey: 'FORCE INDEX ("PRIMARY")',
  rowAddress: { digestOf },
  hexPrefix: "",
};

function selected(column: SourceColumn): string {
  const [base, name] = [baseType(column), quoted(column.name)];
  if (base === "float" || base === "double") return allDigits(name);
  return isGeometry(column) ? `HEX(${name})` : name;
}

/** Each value is hashed by itself, as text that is longer than `max_allowed_packet` would be joined to NULL. */
function digestOf(columns: SourceColumn[]): string {
  const hashes = columns.map((column) => `COALESCE(SHA2(${selected(column)}, 256), '-')`);
  return `SHA2(CONCAT(${hashes.join(", ")}), 256)`;
}
