// Checks examples/deploy. Airflow and Kubernetes' schemas take a while to install, so only `npm run deploy-examples` uses them.

import { execFile, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { CLI, runCli } from "./support/cli.js";
import { freePort } from "./support/free-port.js";
import { hasPostgres, startPostgres } from "./support/postgres.js";
import { prerequisite } from "./support/prerequisite.js";
import { hasS3 } from "./support/s3.js";
import { sharedS3 } from "./support/s3-in-tests.js";
import { scratchFolder } from "./support/scratch.js";
import { isFull } from "./support/size.js";
import { insert, until, WorkerLab, WorkerProcess } from "./support/worker.js";

const root = join(import.meta.dirname, "..");
const example = (name: string) => join(root, "examples/deploy", name);
const run = promisify(execFile);

/** A lab whose folder has a settings file, and one record that waits. */
function labWithRecord(): WorkerLab {
  const lab = new WorkerLab();
  writeFileSync(join(lab.folder, "stagemerge.yaml"), JSON.stringify(lab.settings));
  lab.drop("1.jsonl", insert(1));
  return lab;
}

describe("the systemd unit", () => {
  const unit = readFileSync(example("stagemerge.service"), "utf8");
  const [program = "", ...args] = /^ExecStart=(.*)/m.exec(unit)?.[1]?.split(" ") ?? [];

  test.runIf(prerequisite("systemd-analyze", spawnSync("systemd-analyze", ["--version"]).status === 0))(
    "draws no remark from systemd",
    async () => {
      const copy = join(scratchFolder(), "stagemerge.service");
      writeFileSync(copy, unit.replace(program, process.execPath));
      expect(await run("systemd-analyze", ["verify", copy])).toEqual({ stdout: "", stderr: "" });
    },
  );

  test("has a command that merges, and that ends without a failure when it is stopped", async () => {
    const lab = labWithRecord();
    expect(args[0]).toBe("run");
    const worker = new WorkerProcess(lab.folder, args.slice(1));
    await until(() => expect(worker.events("merged")).not.toEqual([]));
    expect(await worker.signal("SIGTERM").exited).toBe(0);
  });
});

test.runIf(hasPostgres && hasS3)("the Kubernetes pod follows a database, and its probes tell if it is up", async () => {
  const [s3, postgres] = [await sharedS3(), await startPostgres({ logical: true })];
  onTestFinished(() => postgres.stop());
  await postgres.query("CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (1)");
  const folder = scratchFolder();
  const manifests = readFileSync(example("kubernetes.yaml"), "utf8")
    .replaceAll("9464", String(await freePort()))
    .replaceAll("/etc/stagemerge", folder);
  const [configMap, deployment] = parseAllDocuments(manifests).map((document) => document.toJS());
  const { args, livenessProbe, readinessProbe } = deployment.spec.template.spec.containers[0];
  writeFileSync(join(folder, "stagemerge.yaml"), configMap.data["stagemerge.yaml"]);
  const probes = () =>
    [livenessProbe, readinessProbe].map(({ exec }) => spawnSync(exec.command[0], exec.command.slice(1)).status);
  expect(probes()).toEqual([1, 1]);

  const env = { ...s3.env, DATABASE_URL: postgres.url, BUCKET_URL: s3.newUrl() };
  expect(args[0]).toBe("run");
  const worker = new WorkerProcess(folder, args.slice(1), env);
  await until(() => expect(probes()).toEqual([0, 0]));
  const query = () => runCli(folder, ["query", "SELECT id + 41 FROM bronze.public.item"], { env });
  await until(async () => expect((await query()).stdout).toMatch(/\b42\b/));
  expect(await worker.signal("SIGTERM").exited).toBe(0);
  // The pod's file system is read-only.
  expect([".stagemerge", "lake", "stagemerge.key"].filter((name) => existsSync(join(folder, name)))).toEqual([]);
});

describe.runIf(isFull)("with their own tools", () => {
  const tools = join(root, "node_modules/.cache/deploy-examples");
  beforeAll(async () => {
    await run("python3", ["-m", "venv", tools]);
    await run(join(tools, "bin/pip"), ["install", "-q", "-r", join(root, "test/requirements-deploy.txt")]);
  });

  test("the manifests fit Kubernetes' schemas", async () => {
    const validate = (file: string) => run(join(tools, "bin/kubernetes-validate"), ["--strict", file]);
    await validate(example("kubernetes.yaml"));
    const misspelled = join(scratchFolder(), "kubernetes.yaml");
    writeFileSync(misspelled, readFileSync(example("kubernetes.yaml"), "utf8").replace("envFrom", "envfrom"));
    await expect(validate(misspelled)).rejects.toThrow();
  });

  test("Airflow runs the DAG, which fails if the tables have not caught up", async () => {
    const lab = labWithRecord();
    const bin = join(lab.folder, "bin");
    mkdirSync(bin);
    writeFileSync(join(bin, "stagemerge"), `#!/bin/sh\nexec node "${CLI}" "$@"`, { mode: 0o755 });
    const env = {
      ...process.env,
      PATH: [bin, process.env.PATH].join(delimiter),
      AIRFLOW_HOME: join(lab.folder, "airflow"),
      AIRFLOW__CORE__DAGS_FOLDER: example(""),
      AIRFLOW__CORE__LOAD_EXAMPLES: "false",
      AIRFLOW_VAR_STAGEMERGE_SETTINGS: join(lab.folder, "stagemerge.yaml"),
      PYTHONDONTWRITEBYTECODE: "1",
    };
    const airflow = (...args: string[]) => run(join(tools, "bin/airflow"), args, { env, maxBuffer: 2 ** 26 });
    await airflow("db", "migrate");
    expect((await airflow("dags", "test", "stagemerge")).stdout).toMatch(/bronze\.shop\.item +merged/);
    expect(await lab.rows()).toHaveLength(1);

    lab.drop("2.jsonl", "not a record");
    await expect(airflow("dags", "test", "stagemerge")).rejects.toThrow();
  }, 600_000);
});
