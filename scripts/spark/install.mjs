import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { mavenRepository, pythonIndex } from "./mirrors.mjs";
import { release } from "./releases.mjs";

const run = promisify(execFile);

/** Fetches Spark and Delta into the user's cache, unless they are there, and answers with Spark's home folder. */
export async function installSpark(version) {
  const { spark, delta, sha256, megabytes, jars } = release(version);
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "stagemerge");
  const home = join(cache, `spark-${spark}-delta-${delta}`);
  // A home that an earlier version fetched may lack the newer jars.
  const missing = Object.keys(jars).filter((path) => !existsSync(join(home, "jars", basename(path))));
  if (missing.length === 0) return home;

  await mkdir(cache, { recursive: true });
  const draft = await mkdtemp(join(cache, "unfinished-"));
  try {
    if (!existsSync(home)) {
      console.error(`Fetching Spark and Delta (${megabytes} MB) into ${home}`);
      await fetchSpark(`pyspark-${spark}`, sha256, draft, home);
    }
    for (const path of missing) {
      await downloadChecked(new URL(path, mavenRepository()), join(draft, basename(path)), jars[path]);
      await rename(join(draft, basename(path)), join(home, "jars", basename(path)));
    }
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
  return home;
}

/** PyPI's pyspark is a whole Spark, Thrift server included, and needs no Python to run. */
async function fetchSpark(name, sha256, draft, home) {
  const archive = join(draft, `${name}.tar.gz`);
  await downloadChecked(await findInIndex(basename(archive), draft), archive, sha256);
  await run("tar", ["-xzf", archive, "-C", draft, `${name}/deps`]);
  // The home appears whole or not at all; of two installs at once, the first wins.
  await rename(join(draft, name, "deps"), home).catch((error) => {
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
