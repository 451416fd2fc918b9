import { utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { SourceRecord } from "../../../src/model/source.js";
import { checkSettings } from "../../../src/settings/load-settings.js";
import { schemaIdsOf } from "../../../src/sources/decode/avro/generic-wrapper.js";
import type { Cluster } from "../../../src/sources/kafka/cluster.js";
import type { Message } from "../../../src/sources/kafka/committed-messages.js";
import { MessageDecoder } from "../../../src/sources/kafka/message-decoder.js";
import { FolderStore } from "../../../src/storage/stores/folder-store.js";
import { putJson } from "../../../src/storage/stores/json.js";
import { freePort } from "../../support/free-port.js";
import { selfSignedCertificate } from "../../support/gateway-certificate.js";
import { ogg } from "../../support/lab.js";
import { TestRegistry } from "../../support/schema-registry.js";
import { scratchFolder } from "../../support/scratch.js";
import { METADATA, nullable, rowModel, typeOf } from "../decode/avro-schemas.js";
import { withParsedImages } from "../decode/records.js";
import { encoded, IDS, itemSchema, NAMED, PRICED, printed, unscaled, wrapped } from "./avro-records.js";

/** Decodes messages without a broker. */
async function decoderFor(kafka: object, folder?: string) {
  const settings = await checkSettings(
    { source: { kafka: { brokers: "127.0.0.1:1", topics: "t", ...kafka } } },
    folder,
  );
  const decoder = await MessageDecoder.open({
    settings,
    cluster: {} as Cluster,
    listen: () => {},
    withRetry: (work) => work(),
  });
  const decode = async (value: Buffer, more: Partial<Message> = {}) => {
    await decoder.avro?.wrapperSchemas?.refresh();
    const [record] = await decoder.decode({ offset: 0n, timestamp: 0, key: null, value, ...more }, "here");
    const { changes, fault, text } = withParsedImages(record as SourceRecord);
    return { ...changes[0], fault: fault?.message, text };
  };
  return Object.assign(decode, { schemas: decoder.avro?.wrapperSchemas });
}

const insert = ogg("I", 1, { tokens: { R: "row" }, after: { ID: 1n, NAME: "lamp" } });
const lamp = { after: { ID: 1, NAME: "lamp" }, tokens: { R: "row" }, fault: undefined };

describe("Confluent's wire format", () => {
  async function start(kafka: object = {}) {
    const registry = await TestRegistry.start();
    return { registry, decode: await decoderFor({ schemaRegistry: { url: registry.url }, ...kafka }) };
  }

  test("a schema is fetched once, by the id before the data or the GUID in a header", async () => {
    const { registry, decode } = await start();
    const value = encoded(registry.add(NAMED), NAMED, insert);
    const guid = "guids/00112233-4455-6677-8899-aabbccddeeff";
    registry.answers.set(`/schemas/${guid}`, { schema: JSON.stringify(NAMED) });
    const header = Buffer.from("0100112233445566778899aabbccddeeff", "hex");
    const headers: Message["headers"] = [[Buffer.from("__value_schema_id"), header]];
    expect([await decode(value), await decode(value), await decode(value.subarray(5), { headers })]).toMatchObject([
      lamp,
      lamp,
      lamp,
    ]);
    expect(await decode(Buffer.from(JSON.stringify(ogg("I", 1, { ID: 2 }))))).toMatchObject({ after: { ID: 2 } });
    expect(registry.requests).toEqual(["/schemas/ids/1", `/schemas/${guid}`]);
  });

  test("references are followed, also to a schema that two of them share", async () => {
    const { registry, decode } = await start();
    const point = { type: "record", name: "a.point", fields: [{ name: "x", type: "long" }] };
    const row = (at: unknown) => ({ type: "record", name: "a.row", fields: [{ name: "AT", type: at }] });
    const event = (after: unknown) => ({
      type: "record",
      name: "a.event",
      fields: [...METADATA, nullable("after", after)],
    });
    const references = (...subjects: string[]) => ({
      references: subjects.map((subject) => ({ subject, version: 2 })),
    });
    registry.answers.set("/subjects/a%2Fpoint/versions/2?deleted=true", { schema: JSON.stringify(point) });
    registry.answers.set("/subjects/row/versions/2?deleted=true", {
      schema: JSON.stringify(row("point")),
      ...references("a/point"),
    });
    const prefix = registry.add(event("a.row"), references("row", "a/point"));
    const value = encoded(prefix, event(row(point)), ogg("I", 1, { after: { AT: { x: 7n } } }));
    expect(await decode(value)).toMatchObject({ after: { AT: { x: 7 } } });
  });

  test("in the row model and from the Kafka Connect handler, an update's null may be a missing column", async () => {
    const { registry, decode } = await start();
    const fields = [nullable("ID", "long"), nullable("NAME", "string")];
    const row = { type: "record", name: "row", "connect.name": "row", fields };
    const handler = {
      type: "record",
      name: "ITEM",
      "connect.name": "SHOP.ITEM",
      fields: [...METADATA, nullable("before", row), nullable("after", "row")],
    };
    const prefix = registry.add(handler);
    expect(await decode(encoded(prefix, handler, insert))).toMatchObject(lamp);
    const update = ogg("U", 2, { after: { ID: 1n, NAME: null } });
    expect((await decode(encoded(prefix, handler, update))).fault).toContain("either NULL or not logged");
    const rows = itemSchema({ ID: "long", NAME: "string" }, rowModel);
    const flat = ogg("I", 1, { tokens: { R: "row" }, ID: 1n, NAME: "lamp" });
    expect(await decode(encoded(registry.add(rows), rows, flat))).toMatchObject(lamp);
  });

  test("damage and foreign schemas make bad records, whose errors quote no value", async () => {
    const { registry, decode } = await start();
    const value = encoded(registry.add(NAMED), NAMED, insert);
    const keys = value.indexOf("\x02\x04ID");
    const endlessList = Buffer.concat([value.subarray(0, keys), Buffer.from("feffffff0f", "hex")]);
    for (const damaged of [value.subarray(0, -2), Buffer.concat([value, Buffer.of(0)]), endlessList])
      expect((await decode(damaged)).fault).toBe("the Avro record does not fit its schema");
    const latin = Buffer.from(value.toString("latin1").replace("lamp", "l\xe4mp"), "latin1");
    expect((await decode(latin)).fault).toContain("not UTF-8");
    expect((await decode(registry.add("", { schemaType: "PROTOBUF" }))).fault).toContain("2 is PROTOBUF, not Avro");
    expect((await decode(Buffer.concat([registry.add("bytes"), value]))).fault).toContain("not that of a change");
  });

  test("a schema that the registry lacks is a bad record only if the user says so", async () => {
    const value = Buffer.from([0, 0, 0, 1, 1, 0]);
    await expect((await start()).decode(value)).rejects.toMatchObject({
      kind: "config",
      message: expect.stringMatching(/^here: the message's schema 257 is not in the schema registry at http/),
      fix: expect.stringContaining("discardUnknownSchemas"),
    });
    expect((await (await start({ discardUnknownSchemas: true })).decode(value)).fault).toContain("257 is not in");
  });
});

describe("the registry's connection", () => {
  test("HTTPS with a login and a client certificate, and what each mistake in them says", async () => {
    const [folder, { key, cert }] = [scratchFolder(), selfSignedCertificate()];
    writeFileSync(join(folder, "cert.pem"), cert);
    writeFileSync(join(folder, "key.pem"), key);
    const registry = await TestRegistry.start({ key, cert, ca: cert, requestCert: true });
    registry.login = "ada:p@ss:word";
    const value = encoded(registry.add(NAMED), NAMED, insert);
    const tls = { ca: "cert.pem", cert: "cert.pem", key: "key.pem" };
    const right = { url: `${registry.url}/`, username: "ada", password: "p@ss:word", tls };
    const decodeWith = async (wrong: object) =>
      (await decoderFor({ schemaRegistry: { ...right, ...wrong } }, folder))(value);
    expect(await decodeWith({})).toMatchObject(lamp);
    for (const [wrong, fix] of [
      [{ password: "other" }, "`username` and `password`"],
      [{ tls: undefined }, "schemaRegistry.tls"],
      [{ tls: { ca: "cert.pem" } }, "client certificate"],
      [{ url: `${registry.url}/api` }, "schemaRegistry.url"],
    ] as const)
      await expect(decodeWith(wrong)).rejects.toMatchObject({ kind: "config", fix: expect.stringContaining(fix) });
    await expect(decodeWith({ url: "https://ada:hidden@host" })).rejects.toThrow(
      /^(?!.*hidden).*give them in username/,
    );
  });

  test("an outage is thrown as one, after every URL was tried", async () => {
    const registry = await TestRegistry.start();
    const value = encoded(registry.add(NAMED), NAMED, insert);
    const decode = await decoderFor({
      schemaRegistry: { url: `http://127.0.0.1:${await freePort()}, ${registry.url}` },
    });
    registry.failures = [0, 429, 503];
    while (registry.failures.length > 0) await expect(decode(value)).rejects.toMatchObject({ kind: "transient" });
    expect(await decode(value)).toMatchObject(lamp);
  });
});

describe("the generic wrapper with .avsc files", () => {
  test("finds a schema by its fingerprint or its hash, also in a file that comes later or has CRLF", async () => {
    const folder = scratchFolder();
    const decode = await decoderFor({ schemaFolder: "." }, folder);
    await expect(decode(wrapped(IDS.named, NAMED, insert))).rejects.toThrow(
      `here: no schema of SHOP.ITEM has the fingerprint or hash ${IDS.named}`,
    );
    writeFileSync(join(folder, "SHOP.ITEM.avsc"), `\ufeff${printed(NAMED)}\n`.replaceAll("\n", "\r\n"));
    for (const id of [IDS.named, IDS.namedHash]) expect(await decode(wrapped(id, NAMED, insert))).toMatchObject(lamp);
    expect((await decode(encoded(Buffer.of(), NAMED, insert))).fault).toContain("not JSON");
  });

  test("a file that is overwritten with another scale between two runs is not taken for older messages", async () => {
    const [folder, store] = [scratchFolder(), new FolderStore(scratchFolder())];
    const value = wrapped(IDS.priced, PRICED[0], ogg("I", 1, { after: { ID: 1n, PRICE: unscaled(125n) } }));
    const runWith = async (schema: (typeof PRICED)[number], seconds: number) => {
      writeFileSync(join(folder, "1.avsc"), printed(schema));
      utimesSync(join(folder, "1.avsc"), seconds, seconds);
      const decode = await decoderFor({ schemaFolder: folder });
      await decode.schemas?.restore(store);
      const records = [await decode(value, { timestamp: 1500 }), await decode(value, { timestamp: 9000 })];
      for (const { path, body } of decode.schemas?.progress().notes ?? []) await putJson(store, path, body);
      return records;
    };
    const [old, doubtful] = [{ after: { PRICE: 1.25 } }, { fault: expect.stringContaining("differ in a scale") }];
    expect(await runWith(PRICED[0], 1)).toMatchObject([old, old]);
    expect(await runWith(PRICED[0], 2)).toMatchObject([old, old]);
    expect(await runWith(PRICED[1], 3)).toMatchObject([doubtful, { after: { PRICE: 0.0125 } }]);
    expect(await runWith(PRICED[0], 4)).toMatchObject([doubtful, old]);
  });

  test("a message that is older than its file is in doubt, if it names a schema with decimals by its fingerprint", async () => {
    const folder = scratchFolder();
    const decode = await decoderFor({ schemaFolder: folder });
    const write = (name: string, schema: object, seconds: number) => {
      writeFileSync(join(folder, name), printed(schema));
      utimesSync(join(folder, name), seconds, seconds);
    };
    const priced = ogg("I", 1, { after: { ID: 1n, PRICE: unscaled(125n) } });
    const [fingerprint, hash] = schemaIdsOf(printed(PRICED[0]), typeOf(PRICED[0])) as [bigint, bigint];
    const isDoubted = async (value: Buffer, timestamp: number) => "doubt" in (await decode(value, { timestamp }));
    write("1.avsc", PRICED[0], 5);
    write("2.avsc", NAMED, 5);
    expect(await isDoubted(wrapped(fingerprint, PRICED[0], priced), 4999)).toBe(true);
    expect(await isDoubted(wrapped(fingerprint, PRICED[0], priced), 5000)).toBe(false);
    expect(await isDoubted(wrapped(hash, PRICED[0], priced), 4999)).toBe(false);
    expect(await isDoubted(wrapped(IDS.named, NAMED, insert), 4999)).toBe(false);
    for (const seconds of [1, 9]) {
      write("1.avsc", PRICED[0], seconds);
      expect(await isDoubted(wrapped(fingerprint, PRICED[0], priced), 4999)).toBe(false);
    }
  });

  test("does not guess between two scales that share a fingerprint", async () => {
    const folder = scratchFolder();
    const decode = await decoderFor({ schemaFolder: folder });
    const value = wrapped(IDS.priced, PRICED[0], ogg("I", 1, { after: { ID: 1n, PRICE: unscaled(125n) } }));
    writeFileSync(join(folder, "1.avsc"), printed(PRICED[0]));
    expect(await decode(value)).toMatchObject({ after: { PRICE: 1.25 } });
    writeFileSync(join(folder, "2.avsc"), printed(PRICED[1]));
    expect((await decode(value)).fault).toContain("differ in a scale");
  });
});
