import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CONNECTOR_CLASSES } from "../../../src/app/connector-config/debezium-settings.js";
import { checkConnector } from "../../../src/app/doctor/check-connector.js";
import { CheckRunner } from "../../../src/app/doctor/check-runner.js";
import { connectorFile } from "../../../src/app/init/connector-file.js";
import { init } from "../../../src/app/init/init.js";
import { listen } from "../../support/listen.js";
import { scratchFolder } from "../../support/scratch.js";

async function findingsAt(place: string) {
  const examination = new CheckRunner(10_000, () => {});
  await checkConnector(examination, place);
  return examination.findings;
}

async function failuresIn(name: string, text: string) {
  const path = join(scratchFolder(), name);
  writeFileSync(path, text);
  const failed = (await findingsAt(path)).filter(({ status }) => status === "failed");
  return failed.map(({ message }) => message.replace(/^\S+: /, "").split(" ")[0]);
}

test.each(Object.keys(CONNECTOR_CLASSES))("what init writes for %s passes without a warning", async (debezium) => {
  const { connectorFile } = await init({ inputs: [], config: join(scratchFolder(), "stagemerge.yaml"), debezium });
  expect(await findingsAt(connectorFile)).toMatchObject([{ status: "ok" }]);
  expect(JSON.parse(readFileSync(connectorFile, "utf8")).config).toMatchObject({
    "skipped.operations": "none",
    "value.converter.replace.null.with.default": "false",
  });
});

test.each([
  ["postgresql", "slot.name"],
  ["postgresql", "publication.name"],
  ["mysql", "database.server.id"],
] as const)("two databases of one %s server get a %s each", (kind, setting) => {
  const valueFor = (name: string) =>
    JSON.parse(connectorFile(kind, new URL(`${kind}://db/${name}`), [])).config[setting];
  expect(valueFor("Shop-EU")).toMatch(/^[a-z\d_]+$/);
  expect(valueFor("Shop-EU")).not.toBe(valueFor("shop_us"));
});

test.each([
  ["mysql", '["stagemerge-database", "stagemerge-database.*"]'],
  ["postgresql", '["stagemerge-database.*"]'],
] as const)("the settings name the topics of the connector for %s", async (debezium, topics) => {
  const { file } = await init({ inputs: [], config: join(scratchFolder(), "stagemerge.yaml"), debezium });
  expect(readFileSync(file, "utf8")).toContain(`# source:\n  # The topics of the connector in debezium.json.\n`);
  expect(readFileSync(file, "utf8")).toContain(`topics: ${topics}`);
});

const ORACLE = {
  "connector.class": CONNECTOR_CLASSES.oracle,
  "database.password": "hunter2",
  "value.converter": "org.apache.kafka.connect.json.JsonConverter",
  "value.converter.replace.null.with.default": false,
  "event.converting.failure.handling.mode": "FAIL",
  "decimal.handling.mode": "double",
};
const UNSAFE = ["skipped.operations", "decimal.handling.mode", "lob.enabled"];
const lines = (format: (name: string, value: unknown) => string, entries = Object.entries(ORACLE)) =>
  entries.map(([name, value]) => format(name, value)).join("\r\n");

test.each([
  ["flat.json", JSON.stringify(ORACLE)],
  ["nested.json", `\uFEFF${JSON.stringify({ name: "shop", config: ORACLE }, null, "\t")}`],
  ["shop.properties", lines((name, value) => `${name} = ${value} `)],
  [
    "strimzi.yaml",
    `spec:\n  class: OracleConnector\n  config:\n${lines((name, value) => `    ${name}: ${value}`, Object.entries(ORACLE).slice(1))}`,
  ],
  [
    "application.properties",
    lines(
      (name, value) =>
        `debezium.${name.startsWith("value.") ? name.replace("value.converter", "format.value") : `source.${name}`}=${value}`,
    ),
  ],
])("unsafe values and unsafe defaults fail in %s", async (name, text) => {
  expect(await failuresIn(name, text)).toEqual(UNSAFE);
});

test.each([
  [{ "value.converter": undefined }, "value.converter"],
  [{ "value.converter": "io.confluent.connect.avro.AvroConverter" }, "value.converter.ignore.default.for.nullables"],
  [
    { "transforms.flat.type": "io.debezium.transforms.ExtractNewRecordState" },
    "transforms.flat.replace.null.with.default",
  ],
])("a default in place of NULL is found with %j", async (more, setting) => {
  expect(await failuresIn("c.json", JSON.stringify({ ...ORACLE, ...more }))).toEqual([setting, ...UNSAFE]);
});

test("Kafka Connect is asked for all its connectors or for one, and no password is shown", async () => {
  const answers = {
    "/connectors?expand=info": {
      shop: { info: { name: "shop", config: ORACLE } },
      sink: { info: { name: "sink", config: { "connector.class": "S3SinkConnector" } } },
    },
    "/connectors/shop/config": ORACLE,
  };
  const server = createServer(({ url, headers }, response) => {
    const isKnown = headers.authorization === `Basic ${btoa("ada:p@ss")}`;
    response.writeHead(isKnown ? 200 : 401).end(JSON.stringify(isKnown ? answers[url] : {}));
  });
  const host = `127.0.0.1:${await listen(server)}`;
  for (const path of ["", "/connectors/", "/connectors/shop/config"]) {
    const findings = await findingsAt(`http://ada:p%40ss@${host}${path}`);
    expect(findings.filter(({ status }) => status === "failed")).toHaveLength(UNSAFE.length);
    expect(JSON.stringify(findings)).not.toMatch(/hunter2|40ss/);
  }
  expect(await findingsAt(`http://ada:wrong@${host}`)).toMatchObject([
    { message: expect.stringMatching(/^http:..127.* 401$/) },
  ]);
});

test.each([
  ["format=json", []],
  ["format=avro_op_ocf", ["format.enableDecimalLogicalType"]],
  [
    "format=avro_row_ocf format.enableDecimalLogicalType=TRUE format.pkUpdateHandling=update",
    ["format.pkUpdateHandling"],
  ],
  [
    "format=json format.omitNullValues=true format.metaColumnsTemplate=${optype}",
    ["format.omitNullValues", "format.metaColumnsTemplate"],
  ],
  ["format=delimitedtext format.pkUpdateHandling=update", ["format.pkUpdateHandling"]],
  ["format=delimitedtext_op", []],
  ["format=xml", ["format"]],
])("a Replicat with %s", async (properties, unsafe) => {
  const own = properties.split(" ").map((property) => `gg.handler.out.${property}`);
  const text = ["gg.handlerlist=out", "gg.handler.unused.format=xml", ...own].join("\n");
  expect(await failuresIn("rlake.properties", text)).toEqual(unsafe.map((name) => `gg.handler.out.${name}`));
});

test("a file that is neither fails, without being quoted", async () => {
  const path = join(scratchFolder(), "broken.json");
  for (const text of ['{"database.password": "hunter2" "x"}', '{"a": "hunter2"}']) {
    writeFileSync(path, text);
    const findings = await findingsAt(path);
    expect(findings).toMatchObject([{ status: "failed" }]);
    expect(JSON.stringify(findings)).not.toContain("hunter2");
  }
});

test.each([
  ["zero", "Remove converters."],
  ["flags, zero", "Set converters=flags."],
])("the converter for MySQL's zero dates, which also takes real ones, is refused among %s", async (converters, fix) => {
  const config = join(scratchFolder(), "stagemerge.yaml");
  const { connectorFile } = await init({ inputs: [], config, debezium: "mysql" });
  const written = JSON.parse(readFileSync(connectorFile, "utf8")).config;
  expect(written).not.toHaveProperty("converters");
  const type = "io.debezium.connector.binlog.converters.ZeroDateFallbackConverter";
  writeFileSync(connectorFile, JSON.stringify({ ...written, converters, "zero.type": type }));
  expect(await findingsAt(connectorFile)).toMatchObject([{ status: "failed", fix }]);
});

test.each([
  ["base64", true],
  ["base64-url-safe", true],
  ["hex", false],
])("PostgreSQL's binary.handling.mode=%s loses unchanged large values: %s", async (mode, fails) => {
  const properties = { "connector.class": CONNECTOR_CLASSES.postgresql, "binary.handling.mode": mode };
  expect((await failuresIn("c.json", JSON.stringify(properties))).includes("binary.handling.mode")).toBe(fails);
});
