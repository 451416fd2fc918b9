import { once } from "node:events";
import { readdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { installSpark } from "../../../scripts/spark/install.mjs";
import { mavenRepository } from "../../../scripts/spark/mirrors.mjs";
import { scratchFolder } from "../../support/scratch.js";

it("fetches from pip's index, and keeps nothing of a download with a wrong checksum", async () => {
  const pages: Record<string, string> = {
    "/simple/pyspark/": '<a href="../../files/pyspark-3.5.5.tar.gz#sha256=0">',
    "/files/pyspark-3.5.5.tar.gz": "not Spark",
  };
  const index = createServer(({ url = "" }, response) => response.end(pages[url])).listen(0, "127.0.0.1");
  await once(index, "listening");
  const cache = scratchFolder();
  vi.stubEnv("PIP_INDEX_URL", `http://127.0.0.1:${(index.address() as AddressInfo).port}/simple`);
  vi.stubEnv("XDG_CACHE_HOME", cache);
  vi.stubEnv("no_proxy", "127.0.0.1");
  onTestFinished(() => {
    vi.unstubAllEnvs();
    index.close();
  });

  await expect(installSpark()).rejects.toThrow(/pyspark-3.5.5.tar.gz from 127.0.0.1:\d+ has SHA-256/);
  expect(readdirSync(join(cache, "stagemerge"))).toEqual([]);
});

it("takes the first Maven mirror that stands for Central", () => {
  const settings = join(scratchFolder(), "settings.xml");
  expect(mavenRepository(settings)).toBe("https://repo.maven.apache.org/maven2/");
  const mirror = (of: string, host: string) =>
    `<mirror><mirrorOf>${of}</mirrorOf><url> https://${host} </url></mirror>`;
  const mirrors = [
    `<!-- ${mirror("*", "old.test")} -->`,
    mirror("*, !central", "other.test"),
    mirror("a,central", "right.test"),
  ];
  writeFileSync(settings, `<settings><mirrors>${mirrors.join("\n")}</mirrors></settings>`);
  expect(mavenRepository(settings)).toBe("https://right.test/");
});
