import { afterAll, beforeAll, beforeEach } from "vitest";
import { hasMariadb, hasMysql, type Mysql, startMariadb, startMysql } from "../../support/mysql.js";

export const MYSQL_SERVERS = [
  { kind: "mysql", isThere: hasMysql, start: () => startMysql() },
  { kind: "mariadb", isThere: hasMariadb(), start: () => startMariadb() },
] as const;

/** One server for the suite, with an empty database `shop` for each test, in which `query` runs. */
export function useMysqlServer(start: () => Promise<Mysql>): Mysql {
  const server = {} as Mysql;
  beforeAll(async () => void Object.assign(server, await start()));
  beforeEach(async () => {
    await server.query("DROP DATABASE IF EXISTS shop; CREATE DATABASE shop; USE shop; SET NAMES utf8mb4");
    await server.query("SET sql_mode = ''");
  });
  afterAll(() => server.stop());
  return server;
}
