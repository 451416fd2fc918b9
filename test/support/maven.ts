import { execFile, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { sha256 } from "../../src/model/digest.js";
import { prerequisite } from "./prerequisite.js";

const COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies";

/** This folder, also where the benchmark runs a compiled copy of it. */
const SOURCES = import.meta.url.replace(/\/dist(\/test\/support\/[^/]+)$/, "$1");

export const hasMaven: boolean = prerequisite(
  "Maven with a JDK 17 (apt-get install maven default-jdk-headless)",
  spawnSync("mvn", ["--version"]).status === 0,
);

/** For servers that live a minute: they start sooner, and leave the cores to the tests. */
export const SMALL_JVM = [
  "-XX:-UsePerfData",
  "-Xmx512m",
  "-XX:+UseSerialGC",
  "-XX:TieredStopAtLevel=1",
  "-XX:+UnlockDiagnosticVMOptions",
  "-XX:-BytecodeVerificationRemote",
];

/** The jars that `maven/NAME.xml` pins, fetched once into the user's cache. */
export async function classPath(name: "kafka" | "debezium" | "cassandra"): Promise<string> {
  const pom = fileURLToPath(new URL(`maven/${name}.xml`, SOURCES));
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "stagemerge");
  const jars = join(cache, `${name}-${sha256(await readFile(pom, "utf8")).slice(0, 12)}`);
  if (!existsSync(jars)) {
    await mkdir(cache, { recursive: true });
    const draft = await mkdtemp(join(cache, "unfinished-"));
    try {
      await promisify(execFile)("mvn", ["-B", "-q", "-C", "-f", pom, COPY_JARS, `-DoutputDirectory=${draft}`]);
      await rename(draft, jars);
    } catch (error) {
      // Of two suites that fetch at once, the first wins.
      if (!existsSync(jars)) throw new Error(`Maven cannot fetch ${name}: ${(error as { stdout?: string }).stdout}`);
    } finally {
      await rm(draft, { recursive: true, force: true });
    }
  }
  return join(jars, "*");
}
