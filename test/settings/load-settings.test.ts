import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { loadSettings } from "../../src/settings/load-settings.js";
import { scratchFolder } from "../support/scratch.js";

function read(text: string | Buffer) {
  const file = join(scratchFolder(), "stagemerge.yaml");
  writeFileSync(file, text);
  return loadSettings(file);
}

test("reads a file as Windows saves it and people type it", async () => {
  const settings = await read(
    "\ufeff---\r\ncatalog: Bronze\r\nengine:\r\nstage: { format: AVRO, rollInterval: 1.5 h }\r\nmap:\r\n  - source: SHOP.*\r\n    keys: ID\r\n    types:\r\n      PRICE: DECIMAL(12, 2)\r\n      NO: string\r\n",
  );
  expect(settings).toMatchObject({
    catalog: "bronze",
    engine: undefined,
    stage: { format: "avro", rollInterval: 5_400_000, retention: 604_800_000 },
    map: [{ keys: ["ID"], types: { PRICE: { type: "decimal(12,2)" }, NO: { type: "string" } } }],
  });
});

test("reads a file whose lines end in CR", async () => {
  expect((await read("# settings\rcatalog: silver\r")).catalog).toBe("silver");
});

test("a variable's value stays text", async () => {
  vi.stubEnv("LAKE", "a: b # ${HOME}");
  expect((await read("lake: ${LAKE}/x\n")).lake).toBe("a: b # ${HOME}/x");
});

test.each([
  ["catalog: a\nstage:\n  rollIntervall: 3m\n", ":3: unknown setting stage.rollIntervall"],
  ["stage:\n  rollInterval: 30\n", ":2: stage.rollInterval: expected a duration"],
  ["stage:\n  retention: -1d\n", "is not a duration"],
  ["map:\n  - types: { P: decimal(39,2) }\n", ":2: map.0.types.P"],
  ["map:\n  - source: *.*\n", "not valid YAML"],
  ["map:\n  - keys: []\n    keys: [A]\n", ":3: not valid YAML"],
  ["map:\n  - { mode: append, landing: '../{schema}/{table}' }\n", "map.0.landing"],
  ["map:\n  - { mode: append, landing: '{date}/{schema}/{table}' }\n", "before any date"],
  ["engine:\n  timeout: 1h\n", ":2: engine.url: expected Spark's JDBC URL"],
  ["timeZone: Berlin\n", ":1: timeZone"],
  ["lake: ${NOT_SET_ANYWHERE}\n", ":1: the environment variable NOT_SET_ANYWHERE is not set"],
  [Buffer.from("\ufeffcatalog: a\n", "utf16le"), "Cannot read"],
])("refuses %j with its place", async (text, message) => {
  await expect(read(text)).rejects.toThrow(message);
});
