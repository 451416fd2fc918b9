import { readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { z } from "zod";
import { checkSettings } from "../../src/settings/load-settings.js";
import { settingsSchema } from "../../src/settings/settings.js";

/** Adds the short forms that are expanded before checking: one item for a list, and one action for all DDL. */
function withShortForms(schema) {
  const relax = (_, node) => (node?.type === "array" ? { anyOf: [node, node.items] } : node);
  const relaxed = JSON.parse(JSON.stringify(schema), relax);
  relaxed.properties.ddl.anyOf.push(schema.properties.ddl.items.properties.action);
  return { title: "stagemerge.yaml", ...relaxed };
}

const schema = withShortForms(z.toJSONSchema(settingsSchema, { io: "input", target: "draft-7" }));

test("stagemerge.schema.json is that of the settings; `npx vitest run json-schema -u` renews it", async () => {
  await expect(`${JSON.stringify(schema, null, 2)}\n`).toMatchFileSnapshot("../../stagemerge.schema.json");
});

test.each([
  [readFileSync("examples/shop/stagemerge.yaml", "utf8"), true],
  ["{ ddl: abort, stage: { rollInterval: 3m }, map: [{ keys: ID }] }", true],
  ["{ ddl: [{ operation: create, action: report }], merge: { concurrency: 2 } }", true],
  ["{ ddl: never }", false],
  ["{ ddl: [{ operation: trunacte, action: abort }] }", false],
  ["{ ddl: [{ objectType: tabel, action: abort }] }", false],
  ["{ stage: { rollIntervall: 3m } }", false],
])("the schema and the program agree on %j", async (text, isValid) => {
  expect(new Ajv({ validateFormats: false }).validate(schema, parse(text))).toBe(isValid);
  expect(await checkSettings(parse(text)).then(Boolean, () => false)).toBe(isValid);
});
