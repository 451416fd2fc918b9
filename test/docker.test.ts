import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parseJdbcUrl } from "../src/settings/jdbc-url.js";
import { loadSettings } from "../src/settings/load-settings.js";
import { prerequisite } from "./support/prerequisite.js";

interface Service {
  build?: { target: string };
  ports: { host_ip: string; target: number }[];
  volumes: { type: string; source: string; target: string }[];
}

const root = join(import.meta.dirname, "..");
const read = (path: string) => readFileSync(join(root, path), "utf8");

const compose = ["docker compose", "docker-compose"].find(
  (command) => spawnSync(`${command} version`, { shell: true }).status === 0,
);

test("all that the Dockerfile copies exists and is let through", () => {
  const sources = [...read("Dockerfile").matchAll(/^COPY ([^-].*) \S+$/gm)].flatMap(([, paths = ""]) =>
    paths.split(" "),
  );
  expect(sources.toSorted()).toEqual(
    read(".dockerignore")
      .match(/(?<=^!).*/gm)
      ?.sort(),
  );
  expect(sources.filter((path) => !existsSync(join(root, path)))).toEqual([]);
});

describe.runIf(prerequisite("Docker Compose", compose !== undefined))("docker-compose.yml", () => {
  const services = (): Record<"redis" | "spark" | "worker", Service> =>
    JSON.parse(execFileSync(`${compose} config --format json`, { cwd: root, shell: true, encoding: "utf8" })).services;

  test("publishes on loopback only, and names stages and files that exist", () => {
    for (const { ports, build, volumes } of Object.values(services())) {
      expect(ports.map((port) => port.host_ip)).toEqual(["127.0.0.1"]);
      if (build) expect(read("Dockerfile")).toContain(` AS ${build.target}\n`);
      expect(volumes.filter(({ type, source }) => type === "bind" && !existsSync(source))).toEqual([]);
    }
  });

  test("fits the worker's settings", async () => {
    const { redis, spark, worker } = services();
    const { engine, queue, monitor, stage, source } = await loadSettings(join(root, "docker/stagemerge.yaml"));
    const mountAt = ({ volumes }: Service, path?: string) => volumes.find(({ target }) => target === path)?.source;
    expect(parseJdbcUrl(engine?.url ?? "")).toMatchObject({ host: "spark", port: spark.ports[0]?.target });
    expect(queue?.url).toBe(`redis://redis:${redis.ports[0]?.target}`);
    expect(monitor.port).toBe(worker.ports[0]?.target);
    expect([mountAt(worker, stage.url), mountAt(spark, stage.url)]).toEqual(["stage", "stage"]);
    expect(mountAt(worker, source.folder?.url)).toBe(join(root, "docker/incoming"));
  });
});
