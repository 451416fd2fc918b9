import { existsSync, readdirSync, readFileSync, statfsSync } from "node:fs";
import { join, resolve } from "node:path";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

/** `npm run test:quick`: these need neither a server nor a build, and take under a minute together. */
const QUICK = [
  "test/{model,settings,sources/decode,storage/files}/**/*.test.ts",
  "test/{layers,docs-links,docs-examples}.test.ts",
  "test/targets/embedded/{contract,query}.test.ts",
  "test/exactness/restores.test.ts",
  "test/pipeline/fold/modes.test.ts",
];

const USES_SPARK = /\bhas(Spark|Java)\b/;

/** A suite that mocks, or that starts servers or workers, may leave something behind for the next in its process. */
const NEEDS_OWN_PROCESS =
  /\bvi\.|chdir|node:(net|https?|tls|child_process)|\bhas(Spark|Java|Kafka|Maven|Postgres|Redis|S3)\b|Server\b|support\/(worker|cli)\./;

const ROOT = import.meta.dirname;
const mentions = (file: string, pattern: RegExp): boolean => pattern.test(readFileSync(resolve(ROOT, file), "utf8"));

/** The long suites on Spark start first, in turn with those that mostly wait. The short ones fill the gaps at the end. */
class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const sorted = await super.sort(files);
    const onSpark = sorted.filter(({ moduleId }) => mentions(moduleId, USES_SPARK));
    const others = sorted.filter((file) => !onSpark.includes(file));
    return [...onSpark.flatMap((file) => [file, ...others.splice(0, 1)]), ...others];
  }
}

/** Scratch files cost less in memory, where syncing them is free. A container's /dev/shm is often too small. */
function keepScratchInMemory(folder = "/dev/shm"): void {
  if (process.env.TMPDIR || !existsSync(folder)) return;
  const { bavail, bsize } = statfsSync(folder);
  if (bavail * bsize > 4e9) process.env.TMPDIR = folder;
}

export default defineConfig(({ mode }) => {
  // The full form takes no shortcuts.
  const isFull = mode === "full";
  if (!isFull) keepScratchInMemory();

  const suites = readdirSync(join(ROOT, "test"), { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".test.ts"))
    .map((file) => `test/${file}`);
  const isolated = suites.filter((file) => isFull || mentions(file, NEEDS_OWN_PROCESS));
  const shared = suites.filter((file) => !isolated.includes(file));
  const project = (name: string, isolate: boolean, exclude: string[]) => ({
    mode,
    test: {
      name,
      isolate,
      include: mode === "quick" ? QUICK : ["test/**/*.test.ts"],
      exclude,
      setupFiles: isFull ? [] : ["test/support/setup.ts"],
      tags: [
        {
          name: "long",
          description: "Slow. `npm test` runs it only in CI.",
          skip: mode === "short" && !process.env.CI,
        },
        { name: "longest", description: "Too slow for CI. `npm run test:all` runs it.", skip: mode === "short" },
      ],
      testTimeout: 180_000,
      hookTimeout: 600_000,
    },
  });

  return {
    test: {
      // Suites that share a process load and compile the code once.
      projects: [project("isolated", true, shared), project("shared", false, isolated)],
      globalSetup: ["test/support/spark-setup.ts"],
      sequence: { sequencer: LongestFirst },
      // Many suites wait for servers or timers, so it takes three at a time to fill two cores.
      maxWorkers: 3,
    },
  };
});
