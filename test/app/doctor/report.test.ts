import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { type AddressInfo, createServer, type Server } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { listed } from "../../../src/storage/stores/bulk.js";
import { runCli } from "../../support/cli.js";
import { Lab, ogg } from "../../support/lab.js";
import { createOciIdentity } from "../../support/oci-identity.js";
import { hasPostgres, startPostgres } from "../../support/postgres.js";
import { hasRedis, RedisServer } from "../../support/redis.js";
import { hasSpark } from "../../support/spark.js";
import { aidpLab } from "./aidp-lab.js";
import { examine } from "./support.js";

/** Shaped like an error's code, which is the one thing that a report takes from a server's error. */
const secret = (name: string) => `PLANTED_${name}`;
const PLANTED = /planted/i;
const FILE = "stagemerge-report.json";

async function listening(server: Server): Promise<string> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Refuses each request as OCI or S3 would, with the secret as the code and the request's headers in the message. */
function quotingHttp(code: string): Promise<string> {
  return listening(
    createHttpServer(({ headers }, response) => {
      const message = `${code} ${headers.authorization}`.replaceAll('"', "");
      const isS3 = headers.authorization?.startsWith("AWS");
      response.writeHead(403, code, { "content-type": isS3 ? "application/xml" : "application/json" });
      response.end(
        isS3 ? `<Error><Code>${code}</Code><Message>${message}</Message></Error>` : JSON.stringify({ code, message }),
      );
    }),
  );
}

function answering(reply: Buffer | string): Promise<string> {
  return listening(createServer((socket) => socket.on("error", () => {}).once("data", () => socket.end(reply))));
}

function postgresError(text: string): Buffer {
  const fields = Buffer.from(`SFATAL\0C${text}\0Mno login with ${text}\0\0`);
  return Buffer.concat([Buffer.from("E"), Buffer.of(0, 0, 0, fields.length + 4), fields]);
}

function mysqlError(text: string): Buffer {
  const body = Buffer.concat([Buffer.of(0xff, 0x15, 0x04), Buffer.from(`#28000no login with ${text}`)]);
  return Buffer.concat([Buffer.of(body.length, 0, 0, 0), body]);
}

async function reportOf({ folder, settings }: Lab, env: object = {}, more: string[] = []) {
  writeFileSync(join(folder, "stagemerge.yaml"), JSON.stringify(settings));
  const { code, stdout } = await runCli(folder, ["doctor", "--report", "--timeout", "20s", ...more], { env });
  const text = readFileSync(join(folder, FILE), "utf8");
  const report = JSON.parse(text);
  const results: { check: string; status: string; cause?: object }[] = report.results;
  const failed = results.flatMap(({ check, status }) => (status === "failed" ? check : []));
  return { code, stdout, text, report, results, failed };
}

test("no secret of a setting, a URL or a variable is in it, though the servers quote them", async () => {
  const [oci, s3, web] = await Promise.all(["BUCKET", "AWS_KEY", "WEB"].map((name) => quotingHttp(secret(name))));
  const postgres = await answering(postgresError(secret("POSTGRES")));
  const redis = await answering(`-${secret("REDIS")} is wrong\r\n`);
  const noise = await answering(secret("NOISE"));
  const user = secret("USER");
  const lab = new Lab();
  const { configFile } = createOciIdentity(lab.folder);
  writeFileSync(configFile, `${readFileSync(configFile, "utf8")}\npass_phrase=${secret("PHRASE")}\n`);
  lab.settings = {
    catalog: secret("CATALOG"),
    engine: {
      url: `jdbc:hive2://${web};transportMode=http;httpPath=${secret("PATH")};user=${user};password=\${SPARK_WORD}`,
    },
    stage: { url: `oci://${secret("BUCKET")}@${secret("NAMESPACE")}/${secret("PREFIX")}` },
    lake: `s3://planted-lake/${secret("PREFIX")}`,
    oci: { configFile, endpoint: `http://${oci}` },
    queue: { url: `redis://${user}:${secret("REDIS")}@${redis}` },
    source: {
      folder: secret("FOLDER"),
      queue: { name: secret("QUEUE"), url: `redis://:${secret("REDIS")}@${redis}/1` },
      dataStream: { url: `ws://${web}/services/v2/stream/${secret("STREAM")}`, user, password: secret("WEB") },
      kafka: {
        brokers: noise,
        topics: secret("TOPIC"),
        sasl: { username: user, password: secret("KAFKA") },
        schemaRegistry: { url: `http://${web}`, username: user, password: secret("WEB") },
      },
      database: { url: `postgresql://${user}:${secret("POSTGRES")}@${postgres}/${secret("DB")}`, capture: true },
    },
    map: [
      { source: `${secret("SCHEMA")}.A`, engine: "embedded", where: `NAME = '${secret("VALUE")}'` },
      { source: `${secret("SCHEMA")}.B` },
    ],
    copies: [
      { url: `postgresql://${user}@${postgres}/db?password=${secret("OPTION")}`, password: secret("POSTGRES") },
      { url: `cassandra://${user}:${secret("CASSANDRA")}@${noise}`, datacenter: secret("CENTER"), target: "other.*" },
    ],
  };
  const env = {
    SPARK_WORD: secret("WEB"),
    PGPASSWORD: secret("PG_VARIABLE"),
    HTTPS_PROXY: `http://${user}:${secret("PROXY")}@${web}`,
    AWS_ENDPOINT_URL: `http://${s3}`,
    AWS_REGION: "us-east-1",
    AWS_ACCESS_KEY_ID: secret("AWS_KEY"),
    AWS_SECRET_ACCESS_KEY: secret("AWS_SECRET"),
    AWS_SESSION_TOKEN: secret("AWS_TOKEN"),
    AWS_EC2_METADATA_DISABLED: "true",
  };
  const connect = ["--connector", `http://${user}:${secret("WEB")}@${web}`];
  const { code, stdout, text, results, failed } = await reportOf(lab, env, connect);
  expect([code, failed]).toEqual([
    1,
    [
      "stage write",
      "lake",
      "sign-in",
      "redis",
      "redis",
      "folder",
      "data stream",
      "kafka",
      "database",
      "capture",
    ].concat(["copy", "copy", "connector"]),
  ]);
  expect(stdout).toContain(`no login with ${secret("POSTGRES")}`);
  expect(text).not.toMatch(PLANTED);
  expect(text).not.toMatch(/127\.0\.0\.1|ocid1/);
  expect(text).not.toContain(lab.folder);
  expect(results.find(({ check }) => check === "sign-in")?.cause).toEqual({
    kind: "config",
    httpStatus: 403,
    codes: [],
    at: expect.stringMatching(/^src\/targets\/spark\/http-channel\.js:\d+$/),
  });
});

test.for([
  ["mysql", () => listening(createServer((socket) => socket.on("error", () => {}).end(mysqlError(secret("WORD")))))],
  ["oracle", () => answering(secret("WORD"))],
] as const)("nor is a secret of %s", async ([kind, start]) => {
  const wallet = kind === "oracle" ? { walletPassword: secret("WALLET") } : {};
  const database = { url: `${kind}://${secret("USER")}@${await start()}/db`, password: secret("WORD"), ...wallet };
  const { troubles, report } = await examine(new Lab({ source: { database } }), 3000);
  expect([troubles, report.settings.database]).toEqual([{ database: "failed" }, kind]);
  expect(JSON.stringify(report)).not.toMatch(PLANTED);
});

test("settings that are not valid give a report without them", async () => {
  const lab = new Lab({ [secret("KEY")]: 1, catalog: `${secret("VALUE")}!` } as object);
  const { stdout, text, failed } = await reportOf(lab);
  expect([failed, stdout]).toEqual([["settings"], expect.stringMatching(PLANTED)]);
  expect(text).not.toMatch(PLANTED);
});

test("no value of a held or a discarded row is in it", async () => {
  const lab = new Lab({ onBadRecord: "discard", map: [{ types: { N: "int" } }] });
  await lab.load(ogg("I", 1, { after: { ID: 1, N: 1, NAME: secret("MERGED") } }), `{"${secret("DISCARDED")}`);
  lab.settings.onBadRecord = "abort";
  await lab.tryLoad(ogg("I", 2, { after: { ID: 2, N: secret("HELD") } }));
  expect((await lab.use((stagemerge) => stagemerge.status()))[0].hold).toBeTruthy();
  expect(await lab.use((stagemerge) => listed(stagemerge.discards()))).toHaveLength(1);
  const { code, text, report } = await reportOf(lab);
  expect([code, report.versions.Node]).toEqual([0, process.versions.node]);
  expect(text).not.toMatch(PLANTED);
});

test("it replaces an earlier report, and no other file", async () => {
  const lab = new Lab();
  const { report } = await reportOf(lab);
  expect(report.versions.stagemerge).toBe((await runCli(lab.folder, ["--version"])).stdout.trim());
  expect((await reportOf(lab)).report.at).not.toBe(report.at);
  for (const [file, words] of [
    ["stagemerge.yaml", "it exists, and is no report"],
    ["absent/report.json", "ENOENT"],
  ]) {
    const refused = await runCli(lab.folder, ["doctor", "--report", file]);
    expect(refused).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining(words) });
  }
  expect(readFileSync(join(lab.folder, "stagemerge.yaml"), "utf8")).toBe("{}");
});

test.runIf(hasPostgres && hasRedis)("it has the versions of the databases", async () => {
  const [postgres, redis] = await Promise.all([startPostgres(), RedisServer.start()]);
  onTestFinished(() => postgres.stop());
  const { url } = postgres;
  const { report } = await examine(
    new Lab({ queue: { url: redis.url }, source: { database: { url } }, copies: [{ url }] }),
  );
  const version = expect.stringMatching(/^\d+\.\d+/);
  expect(report.versions).toMatchObject({ Redis: version, "source postgresql": version, "copy PostgreSQL": version });
});

describe.runIf(hasSpark)("of a statement that Spark refuses", () => {
  test("it has the keywords and the codes, and not the message", async () => {
    const { lab, gateway } = await aidpLab();
    gateway.alter = (statement) => (statement.startsWith("CREATE TABLE") ? `SELECT ${secret("COLUMN")}` : statement);
    const { text, report } = await examine(lab);
    expect(text).toMatch(PLANTED);
    expect(JSON.stringify(report)).not.toMatch(PLANTED);
    expect(report.results.find(({ status }: { status: string }) => status === "failed")).toMatchObject({
      check: "catalog",
      cause: {
        kind: "engine",
        statement: "CREATE TABLE IF NOT EXISTS",
        codes: expect.arrayContaining(["UNRESOLVED_COLUMN"]),
      },
    });
  });
});
