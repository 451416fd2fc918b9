import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { expect, test } from "vitest";

/** Lowest first. A part imports from itself and from lower layers, types included. */
const LAYERS = [["model"], ["settings"], ["storage"], ["sources", "pipeline", "targets"], ["app"], ["cli"]];

const ROOT = new URL("../", import.meta.url);
/** Static and dynamic imports, and re-exports. */
const IMPORT = /\b(?:from|import)\s*\(?\s*"(\.[^"]*)"/g;

/** The jobs belong to the app, and the library's entry stands beside the command line. */
function partOf(path: string): string {
  if (path.startsWith("jobs/")) return "app";
  return /^src\/index\.[jt]s$/.test(path) ? "cli" : (path.split("/")[1] as string);
}

function faultsIn(path: string, text: string): string[] {
  const layerOf = (file: string) => LAYERS.findIndex((parts) => parts.includes(partOf(file)));
  if (layerOf(path) < 0) return [`${path} is in no layer`];
  return [...text.matchAll(IMPORT)]
    .map(([, specifier]) => posix.join(posix.dirname(path), specifier as string))
    .filter(
      (imported) => partOf(imported) !== partOf(path) && !(layerOf(imported) >= 0 && layerOf(imported) < layerOf(path)),
    )
    .map((imported) => `${path} imports ${imported}`);
}

test("the source imports only from lower layers", () => {
  const paths = ["src", "jobs"]
    .flatMap((top) => readdirSync(new URL(top, ROOT), { recursive: true }).map((name) => `${top}/${name}`))
    .map((path) => path.replaceAll("\\", "/"))
    .filter((path) => path.endsWith(".ts"));
  expect(paths).toContain("src/index.ts");
  expect(paths.flatMap((path) => faultsIn(path, readFileSync(new URL(path, ROOT), "utf8")))).toEqual([]);
});

test.each([
  ["src/model/a.ts", 'import type { Settings } from "../settings/settings.js";'],
  ["src/pipeline/fold/a.ts", 'export * from "../../targets/target.js";'],
  ["src/sources/a.ts", 'await import("../pipeline/stage/stage.js");'],
  ["src/targets/a.ts", 'import "../../jobs/merge.js";'],
  ["jobs/a.ts", 'import { Stagemerge } from "../src/index.js";'],
  ["src/model/a.ts", 'import { lab } from "../../test/support/lab.js";'],
  ["src/helpers/a.ts", ""],
])("the check finds the fault in %s: %s", (path, text) => {
  expect(faultsIn(path, text)).toHaveLength(1);
});
