import { describe, expect, test } from "vitest";
import { freePort } from "../../support/free-port.js";
import { Lab } from "../../support/lab.js";
import { hasRedis, REDIS_PASSWORD, RedisServer } from "../../support/redis.js";
import { examine } from "./support.js";

describe.runIf(hasRedis)("Redis", () => {
  const triggering = (url: string) => new Lab({ queue: { url } });
  const holdingRecords = (url: string) => new Lab({ queue: { url }, source: { queue: { name: "changes" } } });

  test("must keep what it is given only if records wait in it", async () => {
    const server = await RedisServer.start();
    const { url } = server;
    const { checks, troubles, text } = await examine(triggering(url));
    expect([checks.slice(-3), troubles]).toEqual([["redis", "redis persistence", "redis eviction"], {}]);
    expect(text).not.toContain(REDIS_PASSWORD);

    await server.client().config("SET", "maxmemory-policy", "allkeys-lru");
    const bothFail = { "redis persistence": "failed", "redis eviction": "failed" };
    expect((await examine(triggering(url))).troubles).toEqual({ "redis eviction": "warning" });
    expect((await examine(holdingRecords(url))).troubles).toEqual(bothFail);
    expect((await examine(new Lab({ source: { queue: { name: "changes", url } } }))).troubles).toEqual(bothFail);

    await server.client().config("SET", "maxmemory-policy", "noeviction");
    await server.client().config("SET", "appendonly", "yes");
    expect((await examine(holdingRecords(url))).troubles).toEqual({});
  });

  test.each<[string, (server: RedisServer) => Promise<unknown> | unknown]>([
    ["ECONNREFUSED", (server) => server.kill()],
    ["No answer within", (server) => server.freeze()],
    ["WRONGPASS", (server) => server.client().config("SET", "requirepass", "another")],
    ["NOPERM", (server) => server.client().acl("SETUSER", "default", "-info")],
    ["is a replica", async (server) => server.client().replicaof("127.0.0.1", await freePort())],
  ])("fails with %s", async (words, spoil) => {
    const server = await RedisServer.start();
    await spoil(server);
    const { checks, troubles, text } = await examine(triggering(server.url), 4000);
    expect([checks.at(-1), troubles]).toEqual(["redis", { redis: "failed" }]);
    expect(text).toContain(words);
    expect(text).not.toContain(REDIS_PASSWORD);
  });
});
