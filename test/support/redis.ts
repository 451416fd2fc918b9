import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { Queue } from "bullmq";
import { Redis } from "ioredis";
import { onTestFinished } from "vitest";
import { freePort } from "./free-port.js";
import { prerequisite } from "./prerequisite.js";
import { scratchFolder } from "./scratch.js";

export const hasRedis: boolean = prerequisite("redis-server", spawnSync("redis-server", ["--version"]).status === 0);

export const REDIS_PASSWORD = "s3cret-redis-word";

/** A Redis of the running test's own, which keeps nothing over a restart. */
export class RedisServer {
  private process: ChildProcess | undefined;
  private readonly folder = scratchFolder();

  private constructor(private readonly port: number) {
    onTestFinished(() => this.kill());
  }

  /** One that is not running yet. */
  static async create(): Promise<RedisServer> {
    return new RedisServer(await freePort());
  }

  static async start(): Promise<RedisServer> {
    const server = await RedisServer.create();
    await server.start();
    return server;
  }

  get url(): string {
    return `redis://:${REDIS_PASSWORD}@127.0.0.1:${this.port}`;
  }

  async start(): Promise<void> {
    const settings = ["--bind", "127.0.0.1", "--port", `${this.port}`, "--save", "", "--requirepass", REDIS_PASSWORD];
    const child = spawn("redis-server", settings, { cwd: this.folder, stdio: ["ignore", "pipe", "inherit"] });
    this.process = child;
    await new Promise((resolve, reject) => {
      createInterface(child.stdout).on("line", (line) => line.includes("Ready to accept") && resolve(line));
      child.once("exit", () => reject(new Error(`Redis did not start on port ${this.port}`)));
    });
  }

  async kill(): Promise<void> {
    if (this.process?.kill("SIGKILL")) await once(this.process, "exit");
  }

  freeze(): void {
    this.process?.kill("SIGSTOP");
  }

  client(): Redis {
    const redis = new Redis(this.url, { maxRetriesPerRequest: null, retryStrategy: () => 100 }).on("error", () => {});
    onTestFinished(() => redis.disconnect());
    return redis;
  }

  /** A producer's end of a queue. */
  queue(name: string): Queue {
    return new Queue(name, { connection: this.client() }).on("error", () => {});
  }
}
