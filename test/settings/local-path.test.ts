import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import type { SettingsInput } from "../../src/index.js";
import { localPath } from "../../src/settings/local-path.js";
import { Lab, ogg } from "../support/lab.js";

test.each([
  "s3://b/x",
  "S3A://b",
  "dbfs:/mnt/x",
  "git+ssh://h/x",
  "jdbc:hive2://h",
  " gs://b",
  "s3:\\b",
  "file://host/x",
])("%s is no folder", (url) =>
  expect(() => localPath(url, "/base", "the fix")).toThrow(expect.objectContaining({ kind: "config" })),
);

test.each(["lake", "C:\\lake", "c:/lake", "./s3://b", "a/b:/c", "12:30"])("%s is a path", (path) => {
  expect(localPath(path, "/base", "")).toBe(resolve("/base", path));
});

const URL = "abfs-x://key:hunter2@bucket/data";

test.each<SettingsInput>([
  { lake: URL },
  { stage: { url: URL } },
  { source: { folder: URL } },
  { source: { database: { url: "oracle://u@db", wallet: URL } } },
])("%j stops a run before a folder is made for it", async (settings) => {
  const lab = new Lab({ source: { folder: "." }, ...settings });
  const error = await lab
    .use((stagemerge) => stagemerge.run({ maxDuration: 60_000 }))
    .then(
      ({ errors }) => errors[0],
      (cause) => cause,
    );
  expect(error).toMatchObject({ kind: "config", message: expect.stringMatching(/^abfs-x:\/\/ is not a kind/) });
  expect(error.message).not.toContain("hunter2");
  expect(readdirSync(lab.folder).join()).not.toContain(":");
});

test("a lake may be a file: URL", async () => {
  const lab = new Lab();
  lab.settings.lake = pathToFileURL(join(lab.folder, "my lake")).href;
  await lab.load(ogg("I", 1, { after: { ID: 1 } }));
  expect(existsSync(join(lab.folder, "my lake/bronze/shop/item/_delta_log"))).toBe(true);
  expect(readdirSync(lab.folder).join()).not.toContain(":");
});
