import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { runCli } from "../../support/cli.js";
import { Lab, ogg } from "../../support/lab.js";
import type { ObjectStorageServer } from "../../support/object-storage.js";
import { startBucket } from "../../support/worker.js";
import { examine } from "./support.js";

const RIGHTS = ["stage write", "stage read", "stage create-only", "stage list", "stage delete"];

describe("on a local disk", () => {
  test("the defaults pass, and nothing is left", async () => {
    const lab = new Lab();
    const { checks, troubles } = await examine(lab);
    expect(checks).toEqual(["settings", "stage", ...RIGHTS, "binding", "lake"]);
    expect(troubles).toEqual({});
    expect(readdirSync(lab.folder)).toEqual(["stagemerge.yaml"]);
  });

  test("a stage in use is left as it is, and refuses another lake", async () => {
    const lab = new Lab();
    await lab.load(ogg("I", 1, { after: { ID: 1 } }));
    const files = readdirSync(lab.folder, { recursive: true });
    expect(await examine(lab)).toMatchObject({ text: expect.stringContaining("at batch 1") });
    lab.settings = { lake: "other" };
    expect((await examine(lab)).troubles).toEqual({ binding: "failed" });
    expect(readdirSync(lab.folder, { recursive: true })).toEqual(files);
  });

  test.each([
    [{ catalog: "no good" }, "settings", "stagemerge.yaml:1: catalog"],
    [{ engine: { url: "jdbc:hive://h;password=hunter2" } }, "settings", "is not a JDBC URL"],
    [{ engine: { url: "jdbc:spark://127.0.0.1/default;SparkServerType=AIDP;httpPath=c" } }, "settings", "oci://"],
    [{ stage: { url: "s3://key:hunter2@bucket" } }, "stage", "s3://bucket/prefix"],
    [{ stage: { url: "gs://key:hunter2@bucket" } }, "stage", "gs:// is not a kind of store"],
    [{ stage: { url: "stagemerge.yaml/stage" } }, "stage write", "`stage.url`"],
    [{ lake: "stagemerge.yaml/lake" }, "lake", "Set `lake`"],
    [{ lake: "gs://bucket" }, "settings", "gs:// is not a kind of store"],
    [
      { source: { database: { url: "postgresql://me:hunter2/x@127.0.0.1/shop" } } },
      "database",
      "`source.database.password`",
    ],
    [{ source: { folder: "absent" } }, "folder", "`source.folder`"],
    [{ source: { folder: "stagemerge.yaml" } }, "folder", "ENOTDIR"],
  ])("%j fails the check %s", async (settings, check, words) => {
    const { troubles, text } = await examine(new Lab(settings));
    expect(troubles).toEqual({ [check]: "failed" });
    expect(text).toContain(words);
    expect(text).not.toContain("hunter2");
  });

  test("a watched folder passes", async () => {
    const lab = new Lab({ source: { folder: "incoming" } });
    mkdirSync(join(lab.folder, "incoming"));
    const { checks, troubles } = await examine(lab);
    expect([checks.at(-1), troubles]).toEqual(["folder", {}]);
  });
});

describe("in a bucket", () => {
  const labIn = ({ url, settings }: ObjectStorageServer) => new Lab({ stage: { url: `${url}/cdc/` }, oci: settings });
  const objectsIn = ({ folder }: ObjectStorageServer) =>
    readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());

  test("all passes, and no object is left", async () => {
    const storage = await startBucket();
    const lab = labIn(storage);
    lab.settings.source = { folder: `${storage.url}/incoming` };
    const { checks, troubles } = await examine(lab);
    expect(checks).toEqual(["settings", "stage", ...RIGHTS, "expiry rules", "binding", "lake", "folder"]);
    expect(troubles).toEqual({});
    expect(objectsIn(storage)).toEqual([]);
  });

  test.for([
    ["put", { "stage write": "failed" }, 0],
    ["get", { "stage read": "failed" }, 0],
    ["list", { "stage list": "failed" }, 0],
    ["delete", { "stage delete": "failed" }, 1],
    ["lifecycle", { "expiry rules": "warning" }, 0],
  ] as const)("where %s is refused", async ([refused, expected, left]) => {
    const storage = await startBucket();
    storage.faultFor = ({ operation }) => (operation === refused ? "full" : undefined);
    expect((await examine(labIn(storage))).troubles).toEqual(expected);
    expect(objectsIn(storage)).toHaveLength(left);
  });

  test("a store that overwrites fails", async () => {
    const storage = await startBucket();
    storage.faultFor = ({ operation, name }) => {
      if (operation === "put") rmSync(join(storage.folder, name), { force: true });
      return undefined;
    };
    expect((await examine(labIn(storage))).troubles).toEqual({ "stage create-only": "failed" });
  });

  test("a watched prefix in an unknown bucket fails", async () => {
    const { settings } = await startBucket();
    const { troubles, text } = await examine(new Lab({ oci: settings, source: { folder: "oci://typo@testspace/in" } }));
    expect(troubles).toEqual({ folder: "failed" });
    expect(text).toContain("Check the bucket, namespace and region");
  });

  test.each([
    ["cdc/", { "expiry rules": "failed" }],
    ["logs/", {}],
  ])("a rule that deletes %s gives %j", async (prefix, expected) => {
    const storage = await startBucket();
    const objectNameFilter = { inclusionPrefixes: [prefix] };
    storage.lifecycleRules = [{ name: "tidy", action: "DELETE", isEnabled: true, objectNameFilter }];
    expect((await examine(labIn(storage))).troubles).toEqual(expected);
  });

  test("the command ends, and fails, though the bucket never answers", async () => {
    const storage = await startBucket();
    storage.faultFor = ({ operation }) => (operation === "put" ? "stall" : undefined);
    const lab = labIn(storage);
    await lab.open();
    const { code, stdout } = await runCli(lab.folder, ["doctor", "--timeout", "8s"]);
    expect(stdout).toMatch(/^FAILED +stage write +No answer within 8s.*\n +Fix: Check `stage.url`/m);
    expect(code).toBe(1);
    expect(storage.requests.map(({ operation }) => operation)).toEqual(["put", "delete"]);
  });
});

test("the command's exit code and JSON follow the findings", async () => {
  const { folder } = new Lab();
  expect(await runCli(folder, ["doctor"])).toMatchObject({ code: 0, stderr: "No check failed.\n" });
  expect(await runCli(folder, ["doctor", "--timeout", "5"])).toMatchObject({ code: 1, stdout: "" });
  writeFileSync(join(folder, "other.yaml"), "catalogue: x");
  const { code, stdout } = await runCli(folder, ["doctor", "--json", "--config", "other.yaml"]);
  expect(code).toBe(1);
  expect(JSON.parse(stdout).findings).toMatchObject([{ message: "other.yaml:1: unknown setting catalogue" }]);
});
