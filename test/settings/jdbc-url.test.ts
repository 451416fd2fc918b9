import { inspect } from "node:util";
import { expect, it } from "vitest";
import { parseJdbcUrl } from "../../src/settings/jdbc-url.js";

const HOST = "gateway.aidp.us-ashburn-1.oci.oraclecloud.com";

it("reads the URL from AIDP's console, with its OCI properties in any letter case", () => {
  const url = `jdbc:spark://${HOST}/default;SparkServerType=AIDP;httpPath=cliservice/Key-1`;
  expect(
    parseJdbcUrl(` ${url};OCIProfile=LAKE;OCIConfigFile=C:\\my keys\\config;OCITokenAuthType=resource_principal;\n`),
  ).toMatchObject({
    identity: `spark://${HOST}:443/cliservice/Key-1`,
    tls: true,
    transport: "http",
    aidp: { profile: "LAKE", configFile: "C:\\my keys\\config", tokenAuthType: "resource_principal" },
  });
  expect(parseJdbcUrl(`${url.replace("=AIDP", "=IDL")};ssl=0`).tls).toBe(true);
});

it.each([
  ["jdbc:hive2://spark", { port: 10000, transport: "sasl", tls: false, user: "anonymous" }],
  ["jdbc:hive2://[::1]:10001/;auth=noSasl", { host: "[::1]", port: 10001, transport: "noSasl" }],
  ["jdbc:hive2://spark/db;ssl=true;user=ada;password=a=b#c?", { tls: true, user: "ada", password: "a=b#c?" }],
  ["jdbc:hive2://spark;transportMode=http;ssl=true", { port: 443, transport: "http", httpPath: "/cliservice" }],
])("reads %s", (url, endpoint) => {
  expect(parseJdbcUrl(url)).toMatchObject(endpoint);
});

it("gives one identity, without secrets, to every spelling of an endpoint", () => {
  const spellings = ["jdbc:hive2://Spark", "jdbc:hive2://spark:10000/default;user=ada;password=hunter2"];
  expect(spellings.map((url) => parseJdbcUrl(url).identity)).toEqual(["spark://spark:10000", "spark://spark:10000"]);
});

it.each([
  ["https://spark;password=hunter2", "not a JDBC URL"],
  ["jdbc:hive2://ada:hunter2@spark", "not a JDBC URL"],
  ["jdbc:hive2://spark:70000;password=hunter2", "port"],
  ["jdbc:hive2://spark;password=a;hunter2", "name=value"],
  ["jdbc:hive2://spark;ssl=yes;password=hunter2", "ssl"],
  ["jdbc:hive2://spark;transportMode=hunter2", "transportMode"],
  ["jdbc:hive2://spark;principal=hive/_HOST@REALM", "Kerberos"],
  [`jdbc:spark://${HOST}/default;PWD=hunter2`, "SparkServerType"],
  [`jdbc:spark://${HOST}/default;SparkServerType=AIDP`, "httpPath"],
])("refuses %s without quoting it", (url, cause) => {
  const refusal = expect.toSatisfy(
    (error) => error.kind === "config" && error.message.includes(cause) && !inspect(error).includes("hunter2"),
  );
  expect(() => parseJdbcUrl(url)).toThrow(refusal);
});
