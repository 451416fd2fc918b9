import { connect, createServer, type Socket } from "node:net";
import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { failureOf, pausedRows, put, remove } from "../../../support/copy-table.js";
import { freePort } from "../../../support/free-port.js";
import { listen } from "../../../support/listen.js";
import { hasPostgres } from "../../../support/postgres.js";
import { until } from "../../../support/worker.js";
import { TestServer } from "./support.js";

type Fault = "cut" | "lose the reply" | "freeze";

/** Stands between a worker and the server. `faultAt` says what happens when the worker sends this text. */
async function startRelay(port: number) {
  const relay = { url: "", sent: "", hasStruck: false, faultAt: (_: string): Fault | false => false };
  const sockets: Socket[] = [];
  const listener = createServer((worker) => {
    const server = connect(port, "127.0.0.1");
    const cut = (): void => {
      worker.destroy();
      server.destroy();
    };
    for (const socket of [worker, server]) sockets.push(socket.on("error", () => {}));
    server.pipe(worker);
    worker.on("data", (bytes) => {
      relay.sent += bytes;
      const fault = !relay.hasStruck && relay.faultAt(String(bytes));
      if (!fault) return server.write(bytes);
      relay.hasStruck = true;
      worker.removeAllListeners("data");
      server.unpipe(worker);
      if (fault === "cut") cut();
      if (fault === "lose the reply") server.once("data", cut).resume().write(bytes);
    });
  });
  relay.url = `postgresql://postgres@127.0.0.1:${await listen(listener)}/postgres`;
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
  });
  return relay;
}

describe.runIf(hasPostgres)("a copy in PostgreSQL", () => {
  const server = new TestServer();
  const PLAN = [put("1", "new row"), remove("2", null), put("3", "new row")];
  const [BEFORE, AFTER] = [
    ["1,a", "2,b"],
    ['1,"new row"', '3,"new row"'],
  ];

  async function filledCopy(url = server.postgres.url) {
    const { copy, table } = server.newCopy({}, { url });
    await copy.refill(BEFORE.map((line) => line.split(",")));
    return { copy, table, lines: () => server.lines(`TABLE ${table}`) };
  }

  test("gets a plan by COPY and one MERGE, in the transaction that moves its mark", async () => {
    const relay = await startRelay(server.postgres.port);
    const { copy, table, lines } = await filledCopy(relay.url);
    relay.sent = "";
    await copy.merge(PLAN);
    expect(await lines()).toEqual(AFTER);
    // A slow machine may take a second COPY.
    expect(relay.sent.match(/(BEGIN|COPY|(MERGE|INSERT) INTO|DELETE FROM|UPDATE "|COMMIT\0)/g)?.join()).toMatch(
      /^BEGIN,(COPY,)+MERGE INTO,INSERT INTO,COMMIT\0$/,
    );
    const mark = await server.lines(`SELECT xmin FROM _stagemerge_copies WHERE table_name = '${table}'`);
    expect(await server.lines(`SELECT xmin FROM ${table}`)).toEqual([...mark, ...mark]);
  });

  describe("takes it for an outage, and goes on afterwards,", () => {
    test.each(["BEGIN", "COPY pg_temp", "new row", "MERGE INTO", "ON CONFLICT", "; COMMIT"])(
      "if the connection is cut at %s",
      async (text) => {
        const relay = await startRelay(server.postgres.port);
        const { copy, lines } = await filledCopy(relay.url);
        relay.faultAt = (sent) => sent.includes(text) && "cut";
        expect((await failureOf(copy.merge(PLAN))).kind).toBe("transient");
        expect((await copy.inspect()).mark).toEqual(copy.mark);
        expect(await lines()).toEqual(BEFORE);
        await until(() => copy.merge(PLAN));
        expect(await lines()).toEqual(AFTER);
      },
    );

    test("if the reply to COMMIT is lost, and does not apply the plan again", async () => {
      const relay = await startRelay(server.postgres.port);
      const { copy, lines } = await filledCopy(relay.url);
      relay.faultAt = (sent) => sent.includes("; COMMIT") && "lose the reply";
      expect((await failureOf(copy.merge(PLAN))).kind).toBe("transient");
      await until(async () => expect(await lines()).toEqual(AFTER));
      expect(await copy.merge([put("1", "again")])).toBe(false);
      expect(await lines()).toEqual(AFTER);
    });

    test("if the server ends the session while rows are awaited", async () => {
      const { copy, lines } = await filledCopy(`${server.postgres.url}?application_name=ended`);
      const paused = pausedRows(...PLAN);
      const failure = failureOf(copy.merge(PLAN, { rows: paused.pages }));
      await paused.begun;
      await server.run("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'ended'");
      expect((await failure).kind).toBe("transient");
      await until(() => copy.merge(PLAN));
      expect(await lines()).toEqual(AFTER);
    });

    test("if a user has the table locked for too long", async () => {
      const { copy, table, lines } = await filledCopy();
      const user = new pg.Client(server.postgres.url);
      await user.connect();
      await user.query(`BEGIN; LOCK ${table}`);
      const impatient = copy.rival(server.open({ statementTimeout: "500ms" }));
      expect((await failureOf(impatient.merge(PLAN))).kind).toBe("transient");
      await user.end();
      await until(() => copy.merge(PLAN));
      expect(await lines()).toEqual(AFTER);
    });

    test("if another worker has frozen in the middle of a COPY", async () => {
      const relay = await startRelay(server.postgres.port);
      const { copy, lines } = await filledCopy(relay.url);
      relay.faultAt = (sent) => sent.includes("new row") && "freeze";
      copy.merge(PLAN).catch(() => {});
      await until(() => relay.hasStruck);
      await server.run("CREATE USER next_worker SUPERUSER");
      const url = server.postgres.url.replace("postgres@", "next_worker@");
      const next = copy.rival(server.open({ url, statementTimeout: "1s" }));
      await until(async () => {
        await next.merge(PLAN);
        expect(await lines()).toEqual(AFTER);
      });
    });
  });

  test("takes it for an outage if the server is not there, is silent or is full, but not if the URL is wrong", async () => {
    const kindAt = async (url: string, settings = {}) =>
      (await failureOf(server.newCopy({}, { url, ...settings }).copy.inspect())).kind;
    const { url, port } = server.postgres;
    expect(await kindAt(url.replace(`${port}`, `${await freePort()}`))).toBe("transient");
    const relay = await startRelay(port);
    relay.faultAt = () => "freeze";
    expect(await kindAt(relay.url, { statementTimeout: "200ms" })).toBe("transient");
    await server.run("CREATE ROLE crowded LOGIN CONNECTION LIMIT 0");
    expect(await kindAt(url.replace("postgres@", "crowded@"))).toBe("transient");
    expect(await kindAt(url.replace("postgres@", "nobody@"))).toBe("engine");
    expect(await kindAt(`${url}_missing`)).toBe("engine");
  });
});
