import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { devNull, tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CreateBucketCommand, PutObjectCommand, S3Client } from "@aws-sdk/client-s3";
import { freePort } from "./free-port.js";

export const WEED = process.env.STAGEMERGE_TEST_WEED || "weed";
const BUCKET = "stagemerge";
const REGION = "us-east-1";
/** Each has an HTTP port and a gRPC port. */
const PARTS = ["s3", "master", "volume", "filer"];
const START_TIMEOUT_MS = 90_000;

/** The writer is no admin, for whom SeaweedFS would create any bucket that is written to. */
const RIGHTS = { admin: ["Admin"], writer: ["Read", "List", "Write"], reader: ["Read", "List"] };

export type S3User = keyof typeof RIGHTS;

export interface S3Server {
  /** `http://127.0.0.1:PORT` */
  endpoint: string;
  bucket: string;
  /** The bucket, as `s3://bucket`. */
  url: string;
  /** The variables with which the AWS SDK reaches this server as the writer. */
  env: Record<string, string>;
  /** The SDK's client as the admin, to look at the bucket or to set it up. */
  admin: S3Client;
  /** A URL in the bucket that has not been given out before. */
  newUrl(): string;
  stop(): Promise<void>;
}

/** The variables for one user at an endpoint. They keep the SDK from this machine's own AWS settings and identity. */
export function s3Environment(endpoint: string, user: S3User = "writer"): Record<string, string> {
  return {
    AWS_ENDPOINT_URL: endpoint,
    AWS_ENDPOINT_URL_S3: endpoint,
    AWS_REGION: REGION,
    AWS_ACCESS_KEY_ID: user,
    AWS_SECRET_ACCESS_KEY: secretOf(user),
    AWS_SESSION_TOKEN: "",
    AWS_PROFILE: "",
    AWS_CONFIG_FILE: devNull,
    AWS_SHARED_CREDENTIALS_FILE: devNull,
    AWS_EC2_METADATA_DISABLED: "true",
  };
}

/** A SeaweedFS of its own on loopback, with one bucket. It takes about 16 seconds, mostly of waiting. */
export async function startS3(): Promise<S3Server> {
  const folder = mkdtempSync(join(tmpdir(), "stagemerge-s3-"));
  const ports = await distinctPorts(2 * PARTS.length);
  const server = spawn(WEED, serverArguments(folder, ports), {
    cwd: folder,
    // A bucket would begin with seven volumes.
    env: { ...process.env, WEED_MASTER_VOLUME_GROWTH_COPY_1: "1" },
    stdio: ["ignore", "ignore", "pipe"],
  });
  let log = "";
  server.stderr.on("data", (text) => {
    log = (log + text).slice(-4000);
  });
  const closed = once(server, "close");
  const kill = (): void => void server.kill("SIGKILL");
  process.once("exit", kill);

  const endpoint = `http://127.0.0.1:${ports[0]}`;
  const s3 = s3At(endpoint);
  const stop = async (): Promise<void> => {
    s3.admin.destroy();
    process.off("exit", kill);
    kill();
    await closed;
    const sockets = PARTS.map((part, index) => `/tmp/seaweedfs-${part}-grpc-${ports[2 * index + 1]}.sock`);
    for (const path of [folder, ...sockets]) rmSync(path, { recursive: true, force: true });
  };
  const deadline = Date.now() + START_TIMEOUT_MS;
  // Once its first write has made a volume, it holds back all others until it is 15 seconds old.
  for (let writes = 0; writes < 2; writes += Number(await takesWrite(s3.admin))) {
    if ((await Promise.race([closed, sleep(100)])) || Date.now() > deadline) {
      await stop();
      throw new Error(`SeaweedFS did not start:\n${log}`);
    }
  }
  return { ...s3, stop };
}

/** The server that runs at `endpoint`. */
export function s3At(endpoint: string): Omit<S3Server, "stop"> {
  const url = `s3://${BUCKET}`;
  const newUrl = (): string => `${url}/${randomBytes(6).toString("hex")}`;
  return { endpoint, bucket: BUCKET, url, env: s3Environment(endpoint), admin: s3Client(endpoint, "admin"), newUrl };
}

function serverArguments(folder: string, ports: number[]): string[] {
  const identities = Object.entries(RIGHTS).map(([name, actions]) => ({
    name,
    actions,
    credentials: [{ accessKey: name, secretKey: secretOf(name) }],
  }));
  writeFileSync(join(folder, "s3.json"), JSON.stringify({ identities }));
  const portFlags = PARTS.flatMap((part) => [`-${part}.port`, `-${part}.port.grpc`]);
  return [
    ...["-logtostderr", "server", `-dir=${folder}`, "-s3", "-s3.config=s3.json"],
    ...["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"],
    // It would wait 15 seconds for an election.
    "-master.peers=none",
    ...portFlags.map((flag, index) => `${flag}=${ports[index]}`),
    ...["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"],
    ...["-master.volumeSizeLimitMB=1024", "-volume.max=1000", "-volume.minFreeSpace=0"],
  ];
}

function secretOf(user: string): string {
  return `secret-of-the-${user}`;
}

export function s3Client(endpoint: string, user: S3User): S3Client {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";
  const credentials = { accessKeyId: user, secretAccessKey: secretOf(user) };
  return new S3Client({
    endpoint,
    credentials,
    region: REGION,
    forcePathStyle: true,
    maxAttempts: 1,
    defaultsMode: "legacy",
  });
}

/** The S3 port answers before there is a volume to write to. */
async function takesWrite(admin: S3Client): Promise<boolean> {
  const options = { abortSignal: AbortSignal.timeout(1000) };
  await admin.send(new CreateBucketCommand({ Bucket: BUCKET }), options).catch(() => {});
  return admin.send(new PutObjectCommand({ Bucket: BUCKET, Key: ".ready", Body: Buffer.alloc(4096) }), options).then(
    () => true,
    () => false,
  );
}

async function distinctPorts(count: number): Promise<number[]> {
  const ports = new Set<number>();
  while (ports.size < count) ports.add(await freePort());
  return [...ports];
}
