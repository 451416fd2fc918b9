import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { arch, availableParallelism, cpus, loadavg, release, totalmem, type } from "node:os";
import { join } from "node:path";
import { version as duckdbVersion } from "@duckdb/node-api";
import { ROOT } from "./cache.js";
import { REQUIREMENTS } from "./contenders/python.js";
import { openSession } from "./contenders/spark.js";

export type Facts = Record<string, string>;

export function machineFacts(): Facts {
  const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  const packages = readFileSync(REQUIREMENTS, "utf8").match(/^(deltalake|dlt|pyarrow)==.*/gm) ?? [];
  const memory = `${(totalmem() / 2 ** 30).toFixed(0)} GiB`;
  return {
    hardware: `${availableParallelism()} cores (${cpus()[0]?.model}, ${arch()}), ${memory}`,
    system: `${type()} ${release()}, load average ${loadavg()[0]?.toFixed(1)} at the start`,
    stagemerge: `${version} (${outputOf("git", "describe", "--always", "--dirty")})`,
    node: `${process.version}, DuckDB ${duckdbVersion()}`,
    python: [outputOf("python3", "--version"), ...packages].join(", "),
  };
}

export async function sparkFacts(url: string): Promise<Facts> {
  const session = await openSession(url);
  try {
    const java = "reflect('java.lang.System', 'getProperty', 'java.version')";
    const [versions] = await session.rows(`SELECT split(version(), ' ')[0], ${java}`);
    const [delta] = await session.rows("SELECT reflect('io.delta.package', 'VERSION')");
    const settings: string[] = [];
    for (const name of ["master", "driver.memory", "driver.extraJavaOptions", "sql.shuffle.partitions"])
      settings.push((await session.rows(`SET spark.${name}`)).flat().join("="));
    return { spark: `${versions?.[0]}, Delta ${delta?.[0]}, Java ${versions?.[1]}`, settings: settings.join(", ") };
  } finally {
    await session.close();
  }
}

function outputOf(program: string, ...args: string[]): string {
  return spawnSync(program, args, { cwd: ROOT, encoding: "utf8" }).stdout?.trim() || "unknown";
}
