import { Redis, ReplyError } from "ioredis";
import { codeOf, messageOf, StagemergeError } from "../../model/errors.js";
import type { CheckRunner, Outcome } from "./check-runner.js";

/** A Redis server, and whether it holds records that are nowhere else yet or only triggers work. */
export interface RedisUse {
  setting: string;
  url: string;
  holdsRecords: boolean;
}

type Info = Map<string, string>;

export async function checkRedis(runner: CheckRunner, use: RedisUse): Promise<void> {
  const { host } = new URL(use.url);
  const redis = new Redis(use.url, { lazyConnect: true, retryStrategy: () => null, enableReadyCheck: false });
  const fix = `Check that Redis is running, and that \`${use.setting}\` has its host and port, and rediss:// for TLS.`;
  let info: Info = new Map();
  const answers = await runner.check("redis", fix, async () => {
    info = await infoOf(redis, host, use.setting);
    runner.report.addVersion("Redis", info.get("redis_version"));
    if (info.get("role") === "master") return `${host} answers, as Redis ${info.get("redis_version")}`;
    return { status: "failed", message: `${host} is a replica`, fix: `Point \`${use.setting}\` at the primary.` };
  });
  redis.disconnect();
  if (!answers) return runner.skip(["redis persistence", "redis eviction"], "redis");
  await runner.check("redis persistence", fix, () => persistence(info, use));
  await runner.check("redis eviction", fix, () => eviction(info, use));
}

/** Reads the server's state with INFO, since managed servers turn CONFIG off. */
async function infoOf(redis: Redis, host: string, setting: string): Promise<Info> {
  // A call fails with "Connection is closed"; the cause comes as an event.
  let cause: unknown;
  redis.on("error", (error) => {
    cause ??= error;
  });
  const text = await redis.info().catch((error: unknown) => {
    cause ??= error;
  });
  if (text !== undefined && !cause)
    return new Map(Array.from(text.matchAll(/^(\w+):(.*)$/gm), ([, name = "", value = ""]) => [name, value]));
  if (!(cause instanceof ReplyError))
    throw new Error(`No answer from ${host}: ${codeOf(cause) ?? "the connection ended"}`);
  // Only the reply's code is shown, as the rest may repeat the command with the password.
  throw new StagemergeError("config", `${host} answers ${messageOf(cause).split(" ")[0]}`, {
    fix: `Check the user, password and database in \`${setting}\`: redis://USER:PASSWORD@HOST:PORT/DB. The user needs INFO.`,
  });
}

function persistence(info: Info, { holdsRecords }: RedisUse): Outcome {
  if (info.get("aof_enabled") === "1") return "The append-only file is on";
  if (!holdsRecords) return "The append-only file is off, which loses nothing: this Redis only triggers work";
  return {
    status: "failed",
    message: "The append-only file is off, so a crash of Redis loses the records that wait in `source.queue`",
    fix: "Set `appendonly yes` in Redis.",
  };
}

function eviction(info: Info, { holdsRecords }: RedisUse): Outcome {
  const policy = info.get("maxmemory_policy");
  if (policy === "noeviction") return "Redis evicts no keys";
  return {
    status: holdsRecords ? "failed" : "warning",
    message: `The policy is ${policy}, so a full Redis ${holdsRecords ? "drops waiting records" : "delays merges"}`,
    fix: "Set `maxmemory-policy noeviction` in Redis.",
  };
}
