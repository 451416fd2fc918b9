import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { mavenRepository, pythonIndex } from "./mirrors.mjs";

/** PyPI's pyspark is a whole Spark, Thrift server included, and needs no Python to run. */
const SPARK = { name: "pyspark-3.5.5", sha256: "6effc9ce98edf231f4d683fd14f7270629bf8458c628d6a2620ded4bb34f3cb9" };

const JARS = {
  "io/delta/delta-spark_2.12/3.2.1/delta-spark_2.12-3.2.1.jar":
    "088e187da689a347a6a8556dcb22318e3dfcfb995d807f5e2c19b4d0a7ee9499",
  "io/delta/delta-storage/3.2.1/delta-storage-3.2.1.jar":
    "4dcc179fc4076bda5060a4038f979c53e1f5916cf04971e28f9441db390763c7",
  "org/apache/spark/spark-avro_2.12/3.5.5/spark-avro_2.12-3.5.5.jar":
    "16815c7ae6e68eb8f097c3987737689a20fb9cd8718f1c6cce72b76008a94d06",
  // For s3a://. These parts of the AWS SDK are 4 MB, a small share of its bundle. Hadoop's classes refer to DynamoDB's.
  "org/apache/hadoop/hadoop-aws/3.3.4/hadoop-aws-3.3.4.jar":
    "53f9ae03c681a30a50aa17524bd9790ab596b28481858e54efd989a826ed3a4a",
  "com/amazonaws/aws-java-sdk-core/1.12.262/aws-java-sdk-core-1.12.262.jar":
    "06fed99f929c389e168278c1b111aaf1afb270d07202fbbce92e73d1e4279678",
  "com/amazonaws/aws-java-sdk-s3/1.12.262/aws-java-sdk-s3-1.12.262.jar":
    "a0cb7580178bc0d4d3558295a5bb890008478da8a6b3241989c71238b0ed3be5",
  "com/amazonaws/aws-java-sdk-dynamodb/1.12.262/aws-java-sdk-dynamodb-1.12.262.jar":
    "7af4ba06d0d9b3c2ab435089caecd0567810d203aa285f7aa72861f1964d442e",
};

const run = promisify(execFile);

/** Fetches Spark and Delta into the user's cache, unless they are there, and answers with Spark's home folder. */
export async function installSpark() {
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "stagemerge");
  const home = join(cache, "spark-3.5.5-delta-3.2.1");
  // A home that an earlier version fetched may lack the newer jars.
  const missing = Object.keys(JARS).filter((path) => !existsSync(join(home, "jars", basename(path))));
  if (missing.length === 0) return home;

  await mkdir(cache, { recursive: true });
  const draft = await mkdtemp(join(cache, "unfinished-"));
  try {
    if (!existsSync(home)) await fetchSpark(draft, home);
    for (const path of missing) {
      await downloadChecked(new URL(path, mavenRepository()), join(draft, basename(path)), JARS[path]);
      await rename(join(draft, basename(path)), join(home, "jars", basename(path)));
    }
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
  return home;
}

async function fetchSpark(draft, home) {
  console.error(`Fetching Spark and Delta (325 MB) into ${home}`);
  const archive = join(draft, `${SPARK.name}.tar.gz`);
  await downloadChecked(await findInIndex(basename(archive), draft), archive, SPARK.sha256);
  await run("tar", ["-xzf", archive, "-C", draft, `${SPARK.name}/deps`]);
  // The home appears whole or not at all; of two installs at once, the first wins.
  await rename(join(draft, SPARK.name, "deps"), home).catch((error) => {
    if (!existsSync(home)) throw error;
  });
}

async function findInIndex(fileName, draft) {
  const page = new URL("pyspark/", pythonIndex());
  await download(page, join(draft, "index.html"));
  const links = (await readFile(join(draft, "index.html"), "utf8")).matchAll(/href=["']([^"'#]+)/g);
  const link = [...links].map(([, href]) => new URL(href, page)).find((url) => basename(url.pathname) === fileName);
  if (!link) throw new Error(`${page.host} does not list ${fileName}. Set PIP_INDEX_URL to an index that does.`);
  return link;
}

async function downloadChecked(url, file, sha256) {
  await download(url, file);
  const hash = createHash("sha256");
  await pipeline(createReadStream(file), hash);
  const found = hash.digest("hex");
  if (found !== sha256) throw new Error(`${basename(file)} from ${url.host} has SHA-256 ${found}, not ${sha256}.`);
}

/** curl knows the machine's proxies and certificates. The URL goes by standard input, as it may hold a password. */
async function download(url, file) {
  const limits = ["--retry", "3", "--connect-timeout", "30", "--speed-limit", "1", "--speed-time", "180"];
  const curl = run("curl", ["-fsSL", "--netrc-optional", ...limits, "-o", file, "--config", "-"]);
  curl.child.stdin.end(`url = "${url.href}"`);
  await curl.catch((error) => {
    throw new Error(`Cannot fetch ${url.host}${url.pathname}: ${error.stderr?.trim() || error.message}`);
  });
}
