import { execFileSync } from "node:child_process";
import { open, rm } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { inspect } from "node:util";
import { beforeAll, describe, expect, it } from "vitest";
import { ociSigner } from "../../../src/storage/oci/signer.js";
import { ID, NAME, put, queryRows } from "../../support/engine-table.js";
import { selfSignedCertificate } from "../../support/gateway-certificate.js";
import { createOciIdentity } from "../../support/oci-identity.js";
import { scratchFolder } from "../../support/scratch.js";
import { hasSpark, sparkUrl } from "../../support/spark.js";
import { throughGateway } from "./through-gateway.js";

describe.skipIf(!hasSpark)("through a gateway", () => {
  beforeAll(async () => void (await sparkUrl()));

  it("does not apply a MERGE twice when its reply was lost, and leaves no stage table for long", async () => {
    const { gateway, newTable } = await throughGateway();
    const table = await newTable([ID, NAME]);
    const request = await table.request([put("1", "a")]);
    // An operation is closed only once it has ended, so the MERGE has been committed.
    gateway.fault = ({ method, statement }) =>
      method === "CloseOperation" && statement.startsWith("MERGE") ? "drop-reply" : undefined;
    await expect(table.engine.merge(request)).rejects.toMatchObject({ kind: "transient" });

    gateway.fault = () => undefined;
    await table.engine.query(`UPDATE ${table.name} SET name = 'changed since'`);
    expect(await table.engine.merge(request)).toMatchObject({ version: 1, inserted: 1, updated: 0 });
    expect(await table.rows()).toEqual([["1", "changed since"]]);

    const [lost, repeated] = gateway.statements.flatMap(
      (text) => /^CREATE TABLE \S+(_stage_\w+)`/.exec(text)?.[1] ?? [],
    );
    const old = `_stage_${Date.parse("2020-01-01")}_${"0".repeat(32)}`;
    await table.engine.query(`CREATE TABLE contract.${old} (c0 int) USING parquet`);
    await table.engine.maintain(table.name, new Date());
    const left = await queryRows(table.engine, `SHOW TABLES IN contract LIKE '${lost}|${repeated}|${old}'`);
    expect(left.map(([, name]) => name)).toEqual([lost]);
  });

  it("takes an OPTIMIZE during a MERGE for a transient fault", async () => {
    const { gateway, newTable } = await throughGateway();
    const table = await newTable([ID, NAME]);
    await table.engine.query(`INSERT INTO ${table.name} SELECT id, 'old' FROM range(1, 3, 1, 2)`);
    const request = await table.request([put("1", "new")]);
    // Hadoop opens a file's checksums first. As a named pipe, they stop the MERGE inside its transaction.
    const pipe = fileURLToPath(table.store.locate(`${request.files.folder}/.0.avro.crc`));
    const piped = new Promise<void>((resolve) => {
      gateway.fault = ({ method, statement }) => {
        if (method !== "ExecuteStatement" || !statement.startsWith("MERGE")) return undefined;
        execFileSync("mkfifo", [pipe]);
        resolve();
      };
    });
    const outcome = table.engine.merge(request).catch((error: unknown) => error);
    await piped;
    const writer = await open(pipe, "w");
    await rm(pipe);
    await table.engine.query(`OPTIMIZE ${table.name}`).finally(() => writer.close());
    expect(await outcome).toMatchObject({ kind: "transient", message: expect.stringContaining("Concurrent") });

    gateway.fault = () => undefined;
    expect(await table.engine.merge(request)).toMatchObject({ updated: 1 });
    expect(await table.rows()).toEqual([
      ["1", "new"],
      ["2", "old"],
    ]);
  });

  it.each([
    ["hang", "transient", "timed out"],
    ["drop-reply", "transient", "No answer"],
    ["empty-reply", "transient", "not a Thrift message"],
    ["web-page", "transient", "not a Thrift message"],
    [503, "transient", "503"],
    [429, "transient", "429"],
    [401, "transient", "401"],
    [404, "transient", "404"],
  ] as const)("fails on %s as %s, and works at the next call", async (fault, kind, words) => {
    const { gateway, newTable } = await throughGateway();
    const { engine, name } = await newTable(undefined, fault === "hang" ? { requestTimeoutMs: 8000 } : {});
    gateway.fault = ({ statement }) => (statement.startsWith("DESCRIBE") ? fault : undefined);
    await expect(engine.describe(name)).rejects.toMatchObject({ kind, message: expect.stringContaining(words) });
    gateway.fault = () => undefined;
    expect(await engine.describe(name)).toBeUndefined();
  });

  it("takes a 404 for a wrong setting only if the endpoint has never worked", async () => {
    const { gateway, newTable } = await throughGateway();
    const { engine, name } = await newTable();
    gateway.fault = () => 404;
    await expect(engine.describe(name)).rejects.toMatchObject({ kind: "config" });
  });

  it("cancels a statement that takes too long", async () => {
    const { gateway, newTable } = await throughGateway();
    const { engine } = await newTable(undefined, { statementTimeoutMs: 1000 });
    await expect(engine.query("SELECT max(hash(id)) FROM range(0, 1000000000000000, 1, 1)")).rejects.toMatchObject({
      kind: "transient",
      message: expect.stringContaining("was cancelled"),
    });
    expect(gateway.calls.map(({ method }) => method)).toContain("CancelOperation");
  });

  it("ends a call that is under way when the engine is closed", async () => {
    const { gateway, newTable } = await throughGateway();
    const { engine, name } = await newTable(undefined, { requestTimeoutMs: 3_600_000 });
    gateway.fault = async () => {
      await engine.close();
      return "hang" as const;
    };
    await expect(engine.describe(name)).rejects.toMatchObject({ kind: "transient" });
  });

  it("sends nothing to a certificate that is untrusted, or is for another host", async () => {
    for (const [host, options] of [
      ["IP:127.0.0.1", { ca: undefined }],
      ["DNS:other.test", {}],
    ] as const) {
      const { gateway, newTable } = await throughGateway(selfSignedCertificate(host));
      const { engine, name } = await newTable(undefined, options);
      await expect(engine.describe(name)).rejects.toMatchObject({
        kind: "config",
        message: expect.stringContaining("is not trusted"),
      });
      expect(gateway.calls).toEqual([]);
    }
  });

  it("is refused with another key", async () => {
    const { newTable } = await throughGateway();
    const signer = ociSigner({ configFile: createOciIdentity(scratchFolder()).configFile });
    const { engine, name } = await newTable(undefined, { signer });
    await expect(engine.describe(name)).rejects.toMatchObject({
      kind: "config",
      fix: expect.stringContaining("clock"),
    });
  });

  it("logs in with a password in HTTP mode, and keeps a wrong one out of the error", async () => {
    const { gateway, newTable } = await throughGateway();
    const { engine } = await newTable(undefined, { url: gateway.hiveUrl });
    expect(await queryRows(engine, "SELECT 1")).toEqual([["1"]]);

    const refused = await newTable(undefined, { url: `${gateway.hiveUrl}-hunter2` });
    const error = await refused.engine.query("SELECT 1").catch((cause: unknown) => cause);
    expect(error).toMatchObject({ kind: "config", fix: expect.stringContaining("password") });
    expect(inspect(error, { depth: null })).not.toContain("hunter2");
  });
});
