import { Readable } from "node:stream";
import { describe, expect, test } from "vitest";
import { checkSettings } from "../../../src/settings/load-settings.js";
import { schemaIdsOf } from "../../../src/sources/decode/avro/generic-wrapper.js";
import { checkKafka } from "../../../src/sources/kafka/check-kafka.js";
import { hasKafka } from "../../support/kafka.js";
import { Lab, ogg } from "../../support/lab.js";
import { TestRegistry } from "../../support/schema-registry.js";
import { nullable, typeOf } from "../decode/avro-schemas.js";
import { delimitedFormat, line } from "../decode/delimited-lines.js";
import { debezium } from "../decode/records.js";
import { encoded, IDS, itemSchema, NAMED, PRICED, printed, unscaled, wrapped } from "./avro-records.js";
import { kafka, reading, run, useKafka } from "./support.js";

const named = (position: number, ID: bigint, NAME = "x") => ogg("I", position, { after: { ID, NAME } });
const priced = (ID: number) => ogg("I", ID, { after: { ID: BigInt(ID), PRICE: unscaled(12345n) } });

/** A change event's schema as the AvroConverter writes it. */
function envelope(columns: object[]): object {
  const record = (name: string, fields: object[]) => ({ type: "record", name, "connect.name": name, fields });
  const origin = ["connector", "db", "schema", "table", "scn", "commit_scn"].map((name) => nullable(name, "string"));
  return record("shop.ITEM.Envelope", [
    nullable("before", record("shop.ITEM.Value", columns)),
    nullable("after", "Value"),
    { name: "source", type: record("io.debezium.connector.oracle.Source", origin) },
    { name: "op", type: "string" },
  ]);
}

describe.runIf(hasKafka)("Avro and delimited text on Kafka", () => {
  useKafka();

  test("Debezium's Avro, with its keys, exact values, and a column that is added", async () => {
    const [topic, registry] = [await kafka.createTopic(), await TestRegistry.start()];
    const parameters = { scale: "2", "connect.decimal.precision": "38" };
    const columns = [
      { name: "ID", type: "long" },
      nullable("PRICE", {
        type: "bytes",
        "connect.name": "org.apache.kafka.connect.data.Decimal",
        "connect.parameters": parameters,
      }),
      nullable("MADE", { type: "long", "connect.name": "io.debezium.time.MicroTimestamp" }),
    ];
    const keySchema = { type: "record", name: "Key", fields: columns.slice(0, 1) };
    const schemas = [envelope(columns), envelope([...columns, nullable("NOTE", "string")]), keySchema];
    const prefixes = schemas.map((schema) => registry.add(schema));
    const write = (index: number, record: object) =>
      encoded(prefixes[index] as Buffer, schemas[index] as object, record);
    const message = (version: number, scn: string, ID: bigint, fields: object) => ({
      key: write(2, { ID }),
      value: write(version, debezium(fields, { scn, commit_scn: scn })),
    });
    const row = { ID: 2n ** 63n - 1n, PRICE: unscaled(-(10n ** 38n) + 1n), MADE: 253402300799999999n };
    await kafka.send(
      topic,
      message(0, "1", row.ID, { after: row }),
      message(0, "2", 2n, { after: { ID: 2n } }),
      message(0, "3", 2n, { op: "d", before: { ID: 2n }, after: null }),
      { key: write(2, { ID: 2n }), value: null },
      message(1, "4", row.ID, { op: "u", after: { ...row, NOTE: "new" } }),
    );
    const settings = reading(topic, { schemaRegistry: { url: registry.url } });
    const lab = new Lab(settings);
    expect((await run(lab, 4)).errors).toEqual([]);
    expect(await lab.rows()).toEqual([
      { ID: "9223372036854775807", PRICE: `-${"9".repeat(36)}.99`, MADE: "9999-12-31T23:59:59.999999Z", NOTE: "new" },
    ]);

    const findings = async () => (await checkKafka(await checkSettings(settings))).slice(2);
    expect(await findings()).toMatchObject([{ status: "ok" }, { status: "ok", message: expect.stringMatching(/ 5$/) }]);
    registry.answers.delete("/schemas/ids/2");
    expect((await findings())[1]).toMatchObject({
      status: "warning",
      message: expect.stringContaining(`${topic}[0]@4`),
    });
    registry.login = "ada:secret";
    expect(await findings()).toMatchObject([{ check: "schema registry", status: "failed" }]);
  });

  test("neither an outage of the registry nor a missing schema discards or skips a message", async () => {
    const [topic, registry] = [await kafka.createTopic(), await TestRegistry.start()];
    const later = itemSchema({ ID: "long", NAME: "string", NOTE: "string" });
    const first = registry.add(NAMED);
    const update = ogg("U", 3, { after: { ID: 1n, NAME_isMissing: true, NOTE: "n" } });
    await kafka.send(
      topic,
      { value: encoded(first, NAMED, named(1, 1n)) },
      { value: encoded(first, NAMED, named(2, 2n)) },
      { value: encoded(Buffer.from([0, 0, 0, 0, 2]), later, update) },
    );
    const lab = new Lab({ ...reading(topic, { schemaRegistry: { url: registry.url } }), onBadRecord: "discard" });
    // One failure more than a request is retried, so that the messages are fetched again.
    registry.failures = [503, 0, 500, 503];
    const stopped = await run(lab, 3);
    expect([stopped.discarded, stopped.errors[0]?.message]).toEqual([0, expect.stringContaining(`${topic}[0]@2`)]);
    expect(await lab.rows()).toHaveLength(2);
    registry.add(later);
    expect(await run(lab, 1)).toMatchObject({ discarded: 0, errors: [] });
    expect(await lab.rows()).toEqual([
      { ID: "1", NAME: "x", NOTE: "n" },
      { ID: "2", NAME: "x", NOTE: null },
    ]);
  });

  test("the generic wrapper: a scale changes under one fingerprint, and schemas outlive their topic", async () => {
    const [topic, schemaTopic] = [await kafka.createTopic(), await kafka.createTopic(2)];
    const at = (seconds: number) => Date.now() - 60_000 + seconds * 1000;
    const message = (ID: number) => wrapped(IDS.priced, PRICED[0], priced(ID));
    await kafka.send(
      schemaTopic,
      { value: printed(PRICED[0]), timestamp: at(1), partition: 1 },
      { value: printed(PRICED[1]), timestamp: at(3) },
    );
    await kafka.send(
      topic,
      { value: Buffer.concat([message(1), message(2)]), timestamp: at(2) },
      { value: message(3), timestamp: at(4) },
    );
    const lab = new Lab({ ...reading(topic, { schemaTopic }), map: { types: { PRICE: "decimal(20,4)" } } });
    expect((await run(lab, 3)).errors).toEqual([]);
    await kafka.admin.deleteTopics({ topics: [schemaTopic] });
    await kafka.send(topic, { value: message(4) });
    expect((await run(lab, 1)).errors).toEqual([]);
    expect((await lab.rows()).map(({ PRICE }) => PRICE)).toEqual(["123.45", "123.45", "1.2345", "1.2345"]);
  });

  test("a scale that has changed before the oldest schema leaves the table untrusted until it is repaired", async () => {
    const [topic, schemaTopic] = [await kafka.createTopic(), await kafka.createTopic()];
    const value = (ID: number) => wrapped(IDS.priced, PRICED[0], priced(ID));
    await kafka.send(topic, { value: value(1), timestamp: Date.now() - 60_000 });
    await kafka.send(schemaTopic, { value: printed(PRICED[1]), timestamp: Date.now() - 30_000 });
    const lab = new Lab(reading(topic, { schemaTopic }));
    const statusOf = async () => (await lab.use((stagemerge) => stagemerge.status()))[0];
    await run(lab, 1);
    expect(await statusOf()).toMatchObject({
      state: "untrusted",
      doubt: { message: expect.stringContaining("scale") },
    });

    const exports = [lab.write(["ID,PRICE", "1,123.45"], "SHOP.ITEM.csv")];
    await lab.use((stagemerge) => stagemerge.verify("bronze.shop.item", { exports, repair: true, yes: true }));
    await kafka.send(topic, { value: value(2) });
    await run(lab, 1);
    expect((await lab.rows()).map(({ PRICE }) => PRICE)).toEqual(["123.45", "1.2345"]);
    expect((await statusOf())?.state).toBe("merged");
  });

  test("a feed of transactions that resumes still knows the schemas before its checkpoint", async () => {
    const [topic, schemaTopic] = [await kafka.createTopic(), await kafka.createTopic()];
    const at = (seconds: number) => Date.now() - 60_000 + seconds * 1000;
    const schemas = PRICED.map((schema) => {
      const { fields } = schema as { fields: object[] };
      return { ...schema, fields: [...fields, ...["xid", "txind"].map((name) => ({ name, type: "string" }))] };
    }) as [object, object];
    const [id] = schemaIdsOf("", typeOf(schemas[0]));
    const value = (ID: number) => wrapped(id as bigint, schemas[0], { ...priced(ID), xid: `${ID}`, txind: "3" });
    await kafka.send(schemaTopic, { value: printed(schemas[0]), timestamp: at(1) });
    await kafka.send(topic, { value: value(1), timestamp: at(2) }, { value: value(2), timestamp: at(3) });
    const stagemerge = await new Lab(reading(topic, { schemaTopic })).open();
    const next = async (after?: unknown) => {
      for await (const transaction of stagemerge.transactions({ after })) return transaction;
    };
    const first = await next();
    await kafka.send(schemaTopic, { value: printed(schemas[1]), timestamp: at(4) });
    expect((await next(first?.checkpoint))?.changes).toMatchObject([{ after: { ID: 2, PRICE: 123.45 } }]);
  });

  test("schemas in the topic of the changes are skipped, and discards hold no excluded value", async () => {
    const topic = await kafka.createTopic();
    const wrap = (record: object) => wrapped(IDS.named, NAMED, record);
    await kafka.send(
      topic,
      { value: printed(NAMED) },
      { value: wrap({ ...named(1, 1n, "secret"), op_type: "?" }) },
      { value: wrap(named(2, 2n, "secret")).subarray(0, -1) },
      { value: wrap(named(3, 3n, "secret")) },
    );
    const settings = reading(topic, { schemaTopic: topic });
    const lab = new Lab({ ...settings, map: { excludeColumns: "NAME" }, onBadRecord: "discard" });
    expect(await run(lab, 1)).toMatchObject({ discarded: 2, errors: [] });
    expect(await lab.rows()).toEqual([{ ID: "3" }]);
    const discards = await lab.use((stagemerge) => Readable.from(stagemerge.discards()).toArray());
    expect(JSON.stringify(discards)).toMatch(/^(?!.*secret).*@1.*@2/);
  });

  test("delimited text: a message needs no last line end, and may hold a transaction and line breaks", async () => {
    const topic = await kafka.createTopic();
    const transaction = `${line("I", 2, "|2||desk||two\nlines")}\n${line("U", 3, "1|3||||NULL")}\n`;
    await kafka.send(topic, { key: "1", value: line("I", 1, "|1||lamp||x") }, { value: transaction });
    const lab = new Lab({
      ...reading(topic),
      format: delimitedFormat({ format: "delimitedtext_op" }),
      map: { keys: "ID" },
    });
    expect((await run(lab, 3)).errors).toEqual([]);
    expect(await lab.rows()).toEqual([
      { ID: "2", NAME: "desk", NOTE: "two\nlines" },
      { ID: "3", NAME: "lamp", NOTE: null },
    ]);
  });
});
