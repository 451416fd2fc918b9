import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { createServer as createTlsServer } from "node:tls";
import { describe, expect, it, onTestFinished } from "vitest";
import { cassandraError } from "../../../src/targets/copies/cassandra/errors.js";
import { alter, insert, update } from "../../pipeline/records.js";
import { runCli } from "../../support/cli.js";
import { failureOf, pausedRows, put, TestCopy } from "../../support/copy-table.js";
import { freePort } from "../../support/free-port.js";
import { selfSignedCertificate } from "../../support/gateway-certificate.js";
import { Lab, ogg } from "../../support/lab.js";
import { scratchFolder } from "../../support/scratch.js";
import { until } from "../../support/worker.js";
import type { SharedCassandra } from "./cassandra-tables.js";

const PASSWORD = "hunter2:@/%";

function fileWith(pem: string): string {
  const path = join(scratchFolder(), "file.pem");
  writeFileSync(path, pem);
  return path;
}

export function connectionTests(shared: SharedCassandra): void {
  const newCopy = (entry: object): TestCopy => new TestCopy(shared.open(entry), shared.keyspace);
  const refusalOf = async (entry: object): Promise<string> => {
    const { kind, message, fix } = await failureOf(newCopy(entry).refill([["1", "a"]]));
    return `${kind}: ${message}. ${fix}`;
  };
  const urlOf = (login: string): string => `cassandra://${login}127.0.0.1:${shared.server.port}`;
  /** A user with these rights on the keyspace. */
  const createUser = async (name: string, ...rights: string[]): Promise<void> => {
    await shared.server.query(`CREATE ROLE ${name} WITH LOGIN = true AND PASSWORD = '${PASSWORD}'`);
    for (const right of rights) await shared.server.query(`GRANT ${right} ON KEYSPACE ${shared.keyspace} TO ${name}`);
  };
  const usesTls = async (user: string): Promise<boolean[]> => {
    const clients = await shared.server.query("SELECT username, ssl_enabled FROM system_views.clients");
    return [...new Set(clients.filter(({ username }) => username === user).map((client) => client.ssl_enabled))];
  };

  const relay = (socket: Socket): unknown =>
    pipeline(socket, connect(shared.server.port, "127.0.0.1"), socket, () => {});
  /** Returns the URL that leads through a gateway, by a name for this machine. */
  const listen = async (gateway: Server): Promise<(host: string) => string> => {
    await once(gateway.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void gateway.close());
    return (host) => shared.server.url.replace(/@.*/, `@${host}:${(gateway.address() as AddressInfo).port}`);
  };

  describe("the connection", () => {
    it("tries again where a node does not know a table or a column yet", async () => {
      const kindOf = (cql: string) => shared.server.query(cql).catch((error) => cassandraError(error, false).kind);
      expect(await kindOf(`SELECT * FROM ${shared.keyspace}.not_yet`)).toBe("transient");
      expect(await kindOf("SELECT not_yet FROM system.local")).toBe("transient");
      expect(await kindOf("SELECT * FROM system.local WHERE rack = 'not a key'")).toBe("engine");
    });

    it("does not move the mark if a node was gone during the write, though no statement failed", async () => {
      const sockets: Socket[] = [];
      const at = await listen(createServer(relay).on("connection", (socket) => sockets.push(socket)));
      const copy = newCopy({ url: at("127.0.0.1") });
      await copy.refill([]);
      const paused = pausedRows(put("1", "a"));
      const failure = failureOf(copy.merge([put("1", "a")], { rows: paused.pages }));
      await paused.begun;
      const cut = sockets.splice(0).map((socket) => socket.destroy());
      await until(() => sockets.length >= cut.length);
      await until(() => copy.inspect());
      paused.go();
      expect(await failure).toMatchObject({ kind: "transient", message: expect.stringContaining("a node went down") });
      expect((await copy.inspect()).mark).toEqual(copy.mark);
      expect(await copy.merge([put("1", "a")])).toBe(true);
    });

    it("passes over a contact point that is down, and is an outage if all are", async () => {
      const down = `127.0.0.1:${await freePort()}`;
      const copy = newCopy({ url: shared.server.url.replace("@", `@${down},`), datacenter: "datacenter1" });
      expect(await copy.refill([["1", "a"]])).toBe(true);
      expect(await refusalOf({ url: `cassandra://${down}` })).toMatch(/^transient: Cassandra does not answer/);
    });

    it("names the data centres if it is given another", async () => {
      expect(await refusalOf({ datacenter: "DC9" })).toBe(
        "config: the cluster has no data centre DC9. Set `datacenter` to datacenter1.",
      );
    });

    it("writes at the consistency level that is set", async () => {
      const copy = newCopy({ consistency: "one" });
      await copy.refill([["1", "a"]]);
      const demanding = copy.rival(shared.open({ consistency: "two" }));
      expect(await failureOf(demanding.merge([put("1", "b")]))).toMatchObject({
        kind: "transient",
        message: expect.stringContaining("TWO"),
      });
      expect(await copy.rows()).toEqual([["1", "a"]]);
    });

    it("logs in, and says what is wrong with a login without quoting its password", async () => {
      await createUser("reader", "SELECT");
      expect(await refusalOf({ url: urlOf("") })).toMatch(/^config: Cassandra asks for a login/);
      const wrong = await refusalOf({ url: urlOf("reader:hunter3@") });
      expect(wrong).toMatch(/^config: Cassandra has refused the login/);
      expect(wrong).not.toContain("hunter");
      for (const entry of [
        { url: urlOf("reader@"), password: PASSWORD },
        { url: urlOf(`reader:${encodeURIComponent(PASSWORD)}@`) },
      ])
        expect(await refusalOf(entry)).toMatch(/^config: User reader has no \w+ permission.* Grant the user/);
    });

    it("uses TLS, and trusts only the authority that it is given", async () => {
      await createUser("secure", "SELECT", "MODIFY", "CREATE");
      const login = { url: urlOf("secure@"), password: PASSWORD };
      const copy = newCopy({ ...login, tls: { ca: shared.server.ca } });
      await copy.refill([["1", "a"]]);
      expect(await copy.rows()).toEqual([["1", "a"]]);
      expect(await usesTls("secure")).toEqual([true]);

      const ca = fileWith(selfSignedCertificate().cert);
      for (const tls of [true, { ca }, { ca, verifyHost: false }])
        expect(await refusalOf({ ...login, tls })).toMatch(/^config: TLS has failed/);
    });

    it("checks whom a certificate is for, and shows its own", async () => {
      const [node, own] = [selfSignedCertificate("DNS:localhost"), selfSignedCertificate()];
      const at = await listen(createTlsServer({ ...node, ca: own.cert, requestCert: true }, relay));
      const tls = { ca: fileWith(node.cert), cert: fileWith(own.cert), key: fileWith(own.key) };

      expect(await newCopy({ url: at("localhost"), tls }).refill([])).toBe(true);
      expect(await refusalOf({ url: at("127.0.0.1"), tls })).toMatch(/^config: TLS has failed: Hostname/);
      expect(await newCopy({ url: at("127.0.0.1"), tls: { ...tls, verifyHost: false } }).refill([])).toBe(true);
      expect(await refusalOf({ url: at("localhost"), tls: { ca: tls.ca } })).toContain("`tls");
    });
  });

  describe("the commands", () => {
    it("go on with a Replicat's table, by its MAP and its handler", async () => {
      const { server, keyspace } = shared;
      await createUser("replicat", "SELECT", "MODIFY", "CREATE", "ALTER");
      await server.query(`CREATE TABLE ${keyspace}.product (id decimal PRIMARY KEY, name text, made timestamp)`);
      const lab = new Lab({ replicat: "rcass.prm" });
      const handler = {
        type: "cassandra",
        contactPoints: "127.0.0.1",
        port: server.port,
        username: "replicat",
        password: PASSWORD,
        consistencyLevel: "ONE",
      };
      lab.write(["REPLICAT rcass", `MAP SHOP.ITEM, TARGET ${keyspace}.product;`], "rcass.prm");
      lab.write(
        Object.entries(handler).map(([name, value]) => `gg.handler.cassandra.${name}=${value}`),
        "rcass.props",
      );
      const products = async (columns: string): Promise<string[]> =>
        (await server.query(`SELECT JSON ${columns} FROM ${keyspace}.product`)).map((row) => row["[json]"]).sort();

      await lab.load(insert(1, { ID: 1, NAME: "lamp", MADE: "2026-03-01 09:00:00.5" }), insert(2, { ID: 2 }));
      await lab.load(update(3, { ID: 7 }, { ID: 1 }), ogg("D", 4, { before: { ID: 2 } }), insert(5, { ID: 3, N: 1 }));
      expect(await products("*")).toEqual([
        '{"id": 3, "made": null, "n": 1, "name": null}',
        '{"id": 7, "made": "2026-03-01 09:00:00.500Z", "n": null, "name": "lamp"}',
      ]);

      const { errors } = await lab.tryLoad(update(6, { ID: 7, MADE: "2026-03-02 09:00:00.123456" }));
      expect(errors).toMatchObject([{ kind: "held", fix: expect.stringContaining("`allow: truncated-times`") }]);
      expect(await lab.rows(`bronze.${keyspace}.product`)).toMatchObject([
        {},
        { MADE: expect.stringContaining("123456") },
      ]);
      lab.settings.copies = { url: urlOf(""), allow: "truncated-times" };
      await lab.load();
      expect(await products("made")).toEqual(['{"made": "2026-03-02 09:00:00.123Z"}', '{"made": null}']);
    });

    it("find a missing keyspace before any table is staged", async () => {
      const lab = new Lab({ copies: ["*.*", "nowhere.*"].map((target) => ({ url: shared.server.url, target })) });
      await lab.use(async () => {});
      const { stdout } = await runCli(lab.folder, ["doctor"]);
      expect(stdout).toMatch(/^ok +copy .* answers.*\nFAILED +copy +cassandra:.* there is no keyspace nowhere$/m);
    });

    it("check, compare, repair and erase a copy, for a user who may only read, write and create", async () => {
      const { server, keyspace } = shared;
      await createUser("worker", "SELECT", "MODIFY", "CREATE");
      const lab = new Lab({ copies: { url: urlOf("worker@"), password: PASSWORD, target: `${keyspace}.cli_*` } });
      const table = `${keyspace}.cli_item`;
      const cli = (...args: string[]) => runCli(lab.folder, args);
      await lab.load(...[1, 2, 3].map((ID) => insert(ID, { ID, NAME: "lamp", EMAIL: "a@b" })));
      await lab.load(update(4, { ID: 3, NAME: 7, EMAIL: "c@d" }), insert(5, { ID: 4.5 }));
      expect(await cli("doctor")).toMatchObject({ code: 0, stdout: expect.stringContaining("cassandra://127.0.0.1") });

      await server.query(`UPDATE ${table} SET name = 'bench' WHERE id = 2`);
      await server.query(`INSERT INTO ${table} (id, name) VALUES (9, 'stray')`);
      expect(await cli("verify", "bronze.shop.item")).toMatchObject({
        code: 1,
        stdout: expect.stringMatching(/ID=2 +different +NAME/),
      });
      expect(await cli("verify", "--repair")).toMatchObject({ code: 0, stdout: expect.stringContaining("repaired") });
      await lab.use(async (stagemerge) => {
        await stagemerge.erase("bronze.shop.item", { keys: [{ ID: "1" }] });
        await stagemerge.erase("bronze.shop.item", { columns: ["EMAIL"] });
      });
      const rows = await server.query(`SELECT * FROM ${table}`);
      expect(rows.map(({ id, name }) => `${id} ${name}`).sort()).toEqual(["2 lamp", "3 7", "4.5 null"]);
      expect(rows[0]?.keys()).not.toContain("email");
    });

    it("create a table that follows DDL, and load the driver only for it", async () => {
      const lab = new Lab({ map: { mode: "history" } });
      const loadsDriver = async (): Promise<boolean> => {
        const { code, stderr } = await runCli(lab.folder, ["load"], { env: { NODE_DEBUG: "module" } });
        expect(code).toBe(0);
        return stderr.includes("cassandra-driver");
      };
      await lab.load(insert(1, { ID: 1, NAME: "lamp" }));
      expect(await loadsDriver()).toBe(false);
      lab.settings.copies = { url: shared.server.url, target: `${shared.keyspace}.*` };
      await lab.load(update(2, { ID: 1, NAME: "desk" }));
      await lab.load(alter(3, "rename column NAME to TITLE"), update(4, { ID: 1, TITLE: "bench" }));
      const versions = await shared.server.query(`SELECT title FROM ${shared.keyspace}.item WHERE id = 1`);
      expect(versions.map(({ title }) => title).sort()).toEqual(["bench", "desk", "lamp"]);
      expect(await loadsDriver()).toBe(true);
    });
  });
}
