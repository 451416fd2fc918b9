import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import avsc, { type Schema } from "avsc";
import { describe, expect, test } from "vitest";
import type { SourceRecord } from "../../../src/model/source.js";
import { stringifyExact } from "../../../src/model/values/exact-json.js";
import { createDecoder } from "../../../src/sources/decode/decoder.js";
import { readRecords } from "../../../src/sources/decode/read-records.js";
import { Lab } from "../../support/lab.js";
import { changeOf, debezium, decoder, faultOf, goldenGate, withParsedImages } from "./records.js";

async function read(input: string | Buffer, size = 65_536): Promise<SourceRecord[]> {
  const bytes = Buffer.from(input);
  const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
    bytes.subarray(at * size, (at + 1) * size),
  );
  const records: SourceRecord[] = [];
  for await (const group of readRecords(Readable.from(chunks), "in", decoder))
    records.push(...group.map(withParsedImages));
  return records;
}

/** Of each record, the key columns that it names. */
function keysOf(records: SourceRecord[]): string[] {
  return records.map(({ fault, changes: [change] }) => (fault ? "fault" : change ? `${change.shape?.keys}` : "noise"));
}

const EVENT = JSON.stringify(debezium());
const KEY = '{"ID":7}';

describe("dumps of a topic", () => {
  const kcat = (key: unknown, payload: unknown, more = {}): string =>
    JSON.stringify({ topic: "t", partition: 0, offset: 1, tstype: "create", ts: 1, broker: 1, key, payload, ...more });

  test.each<[string, string, string]>([
    ...["\t", ":", " | ", ",", " ", "=>"].map((mark): [string, string, string] => [
      `the separator ${JSON.stringify(mark)}`,
      KEY + mark + EVENT,
      `${KEY}${mark}null`,
    ]),
    ["kcat's tombstones", `${KEY}:${EVENT}`, `${KEY}:`],
    ["kcat -Z", `${KEY}\t${EVENT} `, `${KEY}\tNULL`],
    ["a key with its schema", `{"schema":{"type":"struct"},"payload":${KEY}}\t${EVENT}`, 'null\t{"ts_ms":1}'],
    ["the StringConverter's keys", `Struct{ID=7}\t${EVENT}`, "Struct{ID=7}\tnull"],
    [
      "times, offsets and headers",
      `CreateTime:1\tPartition:0\tOffset:5\t__debezium.oldkey:{"ID":6}\t${KEY}\t${EVENT}`,
      `CreateTime:1\tPartition:0\tOffset:6\tNO_HEADERS\t${KEY}\tnull`,
    ],
    ["the tool's last word", `${KEY}\t${EVENT}`, "Processed a total of 1 messages"],
    ["kcat -J", kcat(KEY, EVENT), kcat(KEY, null)],
    ["kcat -J of Avro", kcat({ ID: { int: 7 } }, debezium(), { value_schema_id: 1 }), kcat({ ID: 7 }, null)],
    ["a sink's key and value", `{"key":${KEY},"value":${EVENT},"offset":1}`, `{"key":${KEY},"value":null,"offset":2}`],
  ])("reads %s, in any chunks", async (_, message, tombstone) => {
    const text = [tombstone, message, tombstone, message].join("\r\n");
    const records = await read(text);
    expect(keysOf(records)).toEqual(["noise", "ID", "noise", "ID"]);
    expect(records[3]).toMatchObject({ place: "in:4", changes: [{ after: { ID: 7 } }] });
    for (const size of [1, 7]) expect(await read(text, size)).toEqual(records);
  });

  test.each([`null\t${EVENT}`, `:${EVENT}`, `7_a\t${JSON.stringify(goldenGate())}`, `CreateTime:1\t${EVENT}`])(
    "a line whose key names no columns is read: %#",
    async (line) => expect(keysOf(await read(line))).toEqual(["undefined"]),
  );

  test("a message may hold a transaction", async () => {
    const records = [1, 2].map((ID) => JSON.stringify(goldenGate({ after: { ID } }))).join("");
    expect((await read(kcat(null, records)))[0]?.changes).toHaveLength(2);
  });

  test.each([
    [`${EVENT}\t${EVENT}\n`, ["undefined", "undefined"]],
    [`${KEY}\n${KEY},\n${KEY} \n`, ["fault", "fault", "fault"]],
    [`${KEY}${EVENT}\n`, ["fault", "undefined"]],
    [`${KEY}\t${EVENT.slice(0, 40)}\n${KEY}\t${EVENT}\n`, ["fault", "ID"]],
    [`${KEY}\t`, ["fault"]],
    [`${KEY}\tnu`, ["fault"]],
    [kcat(KEY, null, { payload_error: "no schema" }), ["fault"]],
    [kcat(KEY, "\0\0\0\0\u0001Avro"), ["fault"]],
  ])("no record is taken for a key or a tombstone: %#", async (text, expected) => {
    expect(keysOf(await read(text))).toEqual(expected);
  });

  test("a last line that has only a key is named as such", async () => {
    expect(await read(`${KEY}|${EVENT}\n${KEY}|`)).toMatchObject([
      { changes: [{}] },
      { place: "in:2", fault: { message: expect.stringContaining("ends after a key") } },
    ]);
  });

  test("a dump needs no `keys`, and is not loaded twice", async () => {
    const lab = new Lab();
    const line = (op: string, ID: number, scn: string) =>
      `{"ID":${ID}}\t${JSON.stringify(debezium({ op, [op === "d" ? "before" : "after"]: { ID } }, { scn }))}`;
    const lines = [line("c", 1, "1"), line("c", 2, "2"), line("d", 1, "3"), '{"ID":1}\tnull'];
    await lab.load(...lines);
    expect(await lab.rows()).toEqual([{ ID: "2" }]);
    expect(await lab.load(...lines)).toMatchObject({ staged: 0 });
  });
});

describe("Avro's JSON form", () => {
  const printed = (row: object): object =>
    debezium(
      {
        after: { "p.SHOP.ITEM.Value": row },
        ts_ms: { long: 5 },
        transaction: { "event.block": { id: "t", total_order: 3 } },
      },
      { scn: { string: "900" }, snapshot: { string: "false" } },
    );

  test("loses its wrappers, and bytes become Base64", () => {
    const row = {
      ID: 7,
      N: { long: "?" },
      S: { string: "\u0001é" },
      B: { bytes: "\u0000ÿ" },
      V: { "io.debezium.data.VariableScaleDecimal": { scale: 2, value: "\u0004â" } },
      A: { array: [{ int: 1 }, null] },
      M: { map: { string: { string: "x" } } },
      X: null,
    };
    const change = changeOf(JSON.stringify(printed(row)).replace('"?"', "9007199254740993"));
    expect(stringifyExact(change.after ?? null)).toBe(
      '{"ID":7,"N":9007199254740993,"S":"\\u0001é","B":"AP8=","V":12.50,"A":[1,null],"M":{"string":"x"},"X":null}',
    );
    expect(change).toMatchObject({ position: { text: "900.900.0.0", ordinal: "3" }, sentAt: 5000 });
  });

  test("bytes without a wrapper are named", () => {
    expect(faultOf(printed({ PRICE: "\u0004â" }))).toMatch(/"PRICE" seems to hold the bytes.*container files/);
  });

  test("an object in an ordinary event is left alone", () => {
    expect(changeOf(debezium({ after: { J: { string: "x" } } })).after).toEqual({ J: { string: "x" } });
  });
});

describe("unwrapped records", () => {
  const POSTGRESQL = { __op: "u", __deleted: "false", __schema: "s", __table: "t", __lsn: 120 };

  test.each([
    [
      { __source_sequence: '["100","120"]', __transaction_total_order: 2 },
      { text: "100.120", ordinal: "2" },
    ],
    [{ __lsn: undefined, __db: "s", __file: "bin.000003", __pos: 154, __row: 1 }, { text: "3.154.1" }],
    [{ __lsn: undefined, __source_scn: "900", __commit_scn: "905" }, { text: "905.900.0.0" }],
    [{ __lsn: { long: 120 }, __op: { string: "u" } }, { text: "120.120" }],
  ])("the position of %j", (fields, position) => {
    const columns = { id: 1, op: "x", op_type: "I", source: "web", __mine: 2 };
    const change = changeOf({ ...columns, ...POSTGRESQL, __source_ts_ms: 9, ...fields });
    expect(change).toMatchObject({ table: { schema: "s", name: "t" }, operation: "update", time: 9000, position });
    expect(change.after).toEqual(columns);
  });

  test("a schema gives the columns' types", () => {
    const fields = [
      { field: "after", name: "io.debezium.time.Date" },
      ...Object.keys(POSTGRESQL).map((field) => ({ field })),
    ];
    const change = changeOf({ schema: { fields }, payload: { after: 1, ...POSTGRESQL, __op: "d", __deleted: "true" } });
    expect(change).toMatchObject({ operation: "delete", before: { after: "1970-01-02" } });
    expect(change.shape?.types).toEqual([["after", "date"]]);
  });

  test.each([
    [{ __op: undefined }, 'lacks "__op"'],
    [{ __schema: undefined }, 'lacks "__schema"'],
    [{ __lsn: undefined }, "lacks a position"],
    [{ __lsn: undefined, __commit_lsn: "00000000:00000001:0002" }, '"__change_lsn", "__event_serial_no"'],
    [{ __deleted: undefined }, "delete.tombstone.handling.mode=rewrite"],
  ])("%j is a fault", (fields, says) => {
    expect(faultOf({ id: 1, ...POSTGRESQL, ...fields })).toContain(says);
  });

  test("the user may do without deletes", () => {
    const told = createDecoder({ timeZone: "UTC", format: { withoutDeletes: true } });
    expect(told.decode(JSON.stringify({ id: 1, ...POSTGRESQL, __deleted: undefined }), "").changes).toHaveLength(1);
  });
});

describe("Avro containers of a storage sink", () => {
  const connect = (type: string, name: string, more = {}) => ({ type, "connect.name": name, ...more });
  const record = (name: string, types: Record<string, unknown>) => ({
    type: "record",
    name,
    fields: Object.entries(types).map(([field, type]) => ({ name: field, type })),
  });
  const COLUMNS = {
    DAY: ["null", connect("int", "io.debezium.time.Date")],
    WALL: connect("long", "org.apache.kafka.connect.data.Timestamp", { logicalType: "timestamp-millis" }),
    PRICE: connect("bytes", "org.apache.kafka.connect.data.Decimal", {
      logicalType: "decimal",
      precision: 64,
      scale: 2,
      "connect.parameters": { scale: "2", "connect.decimal.precision": "9" },
    }),
    SMALL: { type: "int", "connect.type": "int16" },
    ANY: record("io.debezium.data.VariableScaleDecimal", { scale: "int", value: "bytes" }),
    AGAIN: ["null", "io.debezium.data.VariableScaleDecimal"],
    OTHER: record("other.Value", { n: "int" }),
  };
  const ENVELOPE = record("p.SHOP.ITEM.Envelope", {
    before: ["null", record("Value", COLUMNS)],
    after: ["null", "Value"],
    source: record("io.debezium.connector.oracle.Source", { connector: "string", schema: "string", table: "string" }),
    op: "string",
  });
  const [value, ANY] = [Buffer.from([0xfb, 0x1e]), { scale: 1, value: Buffer.from([12]) }];
  const event = debezium({ after: { DAY: 1, WALL: 1500, PRICE: value, SMALL: 3, ANY, AGAIN: ANY, OTHER: { n: 1 } } });

  /** Zstandard allows a frame of one block that is not packed. */
  function rawZstd(data: Buffer): Buffer {
    const head = Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0, 0, 0, 0, 0]);
    head.writeUIntLE((data.length << 3) | 1, 6, 3);
    return Buffer.concat([head, data]);
  }

  test("a string that is not UTF-8 is refused", async () => {
    const file = await buffer(new avsc.streams.BlockEncoder(ENVELOPE as Schema).end(event));
    file[file.lastIndexOf("ITEM")] = 0xe9;
    await expect(read(file)).rejects.toThrow("has a string that is not UTF-8");
  });

  test.each([
    ["events", ENVELOPE, event, "undefined"],
    [
      "keys and values",
      record("ConnectRecord", { key: record("Key", { SMALL: "int" }), value: ENVELOPE }),
      { key: { SMALL: 3 }, value: event },
      "SMALL",
    ],
  ])("%s keep Connect's types", async (_, schema, datum, keys) => {
    const encoder = new avsc.streams.BlockEncoder(schema as Schema, {
      codec: "zstandard",
      codecs: { zstandard: (data, done) => done(null, rawZstd(data)) },
    });
    const records = await read(await buffer(encoder.end(datum)));
    expect(keysOf(records)).toEqual([keys]);
    const { after = null, shape } = records[0]?.changes[0] ?? {};
    expect(stringifyExact(after)).toBe(
      '{"DAY":"1970-01-02","WALL":"1970-01-01 00:00:01.500","PRICE":-12.50,"SMALL":3,"ANY":1.2,"AGAIN":1.2,"OTHER":{"n":1}}',
    );
    expect(shape?.types?.map(([, type]) => type).join(" ")).toBe(
      "date timestamp decimal(9,2) smallint number number string",
    );
  });
});
