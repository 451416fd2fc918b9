import { expect, test } from "vitest";
import { parseCassandraUrl } from "../../../src/settings/copies/cassandra-settings.js";
import { copiesOfTable } from "../../../src/settings/copies/copied-tables.js";
import type { SettingsInput } from "../../../src/settings/settings.js";
import { read, refusalOf, routeOf } from "./support.js";

const PARAMETERS = "REPLICAT r\nMAP PDB.SHOP.*, TARGET Retail.*;";
const handler = (...lines: string[]): string =>
  [
    "gg.handlerlist=cass",
    "gg.handler.unused.type=cassandra",
    ...["type=cassandra", "contactPoints=a.test, b.test", ...lines].map((line) => `gg.handler.cass.${line}`),
  ].join("\n");
const LOGIN = ["username=app@x", "password=hunter2/@%"];
const copyOf = async (own: SettingsInput, ...lines: string[]) =>
  (await read(PARAMETERS, own, handler(...lines))).copies[0];

test("the handler becomes a copy, and a MAP's target names the keyspace and the table", async () => {
  const others = ["port=9142", "dataCenter=DC1", "consistencyLevel=EACH_QUORUM", "withSSL=TRUE", "mode=op"];
  const settings = await read(PARAMETERS, {}, handler(...LOGIN, ...others, "abendOnUnmappedColumns=false"));
  expect(settings).toMatchObject({
    copies: [
      { password: "hunter2/@%", datacenter: "DC1", consistency: "each_quorum", tls: true, allow: ["missing-columns"] },
    ],
    notices: [],
  });
  const [copy] = copiesOfTable(settings, routeOf(settings, "PDB.SHOP.ITEM")?.target ?? "no.such.table");
  expect(copy?.place).toBe("retail.item in cassandra://a.test:9142,b.test:9142");
  expect(parseCassandraUrl(copy?.settings.url ?? "")?.username).toBe("app@x");
  expect(copy?.settings.overwrite).toBe(false);
});

test("a contact point may have its own port, or be an IPv6 address", async () => {
  expect((await copyOf({}, "contactPoints=a.test:1,::1,[::2]:3,"))?.url).toBe(
    "cassandra://a.test:1,[::1]:9042,[::2]:3",
  );
});

test("TLS is off as in the handler, unless a property might ask for it", async () => {
  expect((await copyOf({}, ...LOGIN))?.tls).toBe(false);
  expect((await copyOf({}, "DatastaxJSSEConfigPath=ssl.conf"))?.tls).toBe(true);
  const { copies, notices } = await read(PARAMETERS, {}, handler(...LOGIN, "secure=hunter2"));
  expect(copies[0]?.tls).toBeUndefined();
  expect(notices).toEqual(["r.properties:3: not known, and so not read: gg.handler.cass.secure"]);
});

test("an entry with the handler's contact points wins over it, and takes the rest", async () => {
  const entry = { url: "cassandra://B.test,a.test:9042", consistency: "all", overwrite: true } as const;
  expect(await copyOf({ copies: entry }, ...LOGIN, "consistencyLevel=ANY", "dataCenter=DC1")).toMatchObject({
    ...entry,
    url: "cassandra://app%40x@B.test,a.test:9042",
    password: "hunter2/@%",
    datacenter: "DC1",
  });
  const withUser = await copyOf({ copies: { url: "cassandra://me@a.test,b.test" } }, ...LOGIN);
  expect([withUser?.url, withUser?.password]).toEqual(["cassandra://me@a.test,b.test", undefined]);
});

test("other entries get nothing of the handler's, and the run says that its cluster is left out", async () => {
  for (const urls of [[], ["cassandra://a.test,c.test"], ["postgresql://a.test/db"]]) {
    const own = urls.map((url) => ({ url }));
    const { copies, notices } = await read(PARAMETERS, { copies: own }, handler(...LOGIN));
    expect(copies).toEqual(own.map(({ url }) => ({ url, tables: ["*.*.*"], target: "*.*", overwrite: false })));
    expect(notices).toEqual([expect.stringContaining("nothing is copied to cassandra://a.test:9042,b.test:9042")]);
  }
});

test.each([
  ["consistencyLevel=ANY", "consistencyLevel is not a level"],
  ["port=hunter2", "port is no port"],
  ["contactPoints=me:hunter2@a.test", "contactPoints is not a list of hosts"],
  ["withSSL=yes", "withSSL is neither true nor false"],
  ["password=ORACLEWALLETPASSWORD[hunter2 domain]", "password is in GoldenGate's credential store"],
])("refuses %s", async (line, message) => {
  const refusal = await refusalOf(PARAMETERS, {}, handler(...LOGIN, line));
  expect(refusal).toContain(`r.properties:7: gg.handler.cass.${message}`);
  expect(refusal).not.toContain("hunter2");
});
