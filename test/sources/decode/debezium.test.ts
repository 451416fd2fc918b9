import { describe, expect, test } from "vitest";
import { stringifyExact } from "../../../src/model/values/exact-json.js";
import { createDecoder } from "../../../src/sources/decode/decoder.js";
import { changeOf, debezium, decode, faultOf, withParsedImages, withSchema } from "./records.js";

const MYSQL = {
  connector: "mysql",
  db: "shop",
  schema: undefined,
  table: "item",
  file: "bin.000003",
  pos: 154,
  row: 0,
};
const POSTGRESQL = { connector: "postgresql", lsn: 120 };
const SQL_SERVER = { connector: "sqlserver", commit_lsn: "00000000:00000001:0002" };

describe("events", () => {
  test("a record of the connector's own schema history is named as that", () => {
    const history = { source: { server: "shop" }, position: { file: "bin.1", pos: 4 }, ddl: "DROP TABLE item" };
    expect(faultOf(history)).toContain("Leave that topic or file out");
  });

  test("an insert from the log", () => {
    expect(changeOf(debezium({}, { scn: "900", commit_scn: "905", txId: "0a", commit_ts_ms: 1772356502500 }))).toEqual({
      table: { container: "PDB1", schema: "SHOP", name: "ITEM" },
      operation: "insert",
      position: {
        log: { kind: "oracle", timeSlack: 0 },
        text: "905.900.0.0",
        order: "905.900.0.0",
        unique: false,
        commitOrdered: true,
      },
      time: 1772356502500000,
      sentAt: 1772356503120000,
      hasCommitScn: true,
      xid: "0a",
      commitNumber: "905",
      splitsKeyChanges: true,
      untypedFrom: "oracle",
      after: { ID: 7 },
    });
  });

  test("an early MySQL snapshot row", () => {
    const change = changeOf(debezium({}, { ...MYSQL, snapshot: "true", ts_ms: 0 }));
    expect(change).toMatchObject({ snapshot: true, splitsKeyChanges: undefined, time: 1772356503120000 });
    expect(change.table).toEqual({ schema: "shop", name: "item" });
  });

  test("a truncate needs no image", () => {
    expect(changeOf(debezium({ op: "t", after: null })).operation).toBe("truncate");
  });

  test.each([
    "null",
    '{"schema":null,"payload":null}',
    { ts_ms: 1 },
    { schema: { type: "struct", fields: [{ field: "ts_ms", type: "int64" }] }, payload: { ts_ms: 1 } },
    { status: "END", id: "7", event_count: 1, data_collections: [], ts_ms: 1 },
    { op: "m", message: {} },
    { source: { ...MYSQL, table: null }, ddl: "SET character_set_server=utf8", tableChanges: [] },
  ])("%j is noise", (record) => {
    const { changes, fault } = decode(record);
    expect([changes, fault]).toEqual([[], undefined]);
  });

  test.each([
    ["{}", "neither"],
    ["7", "neither"],
    [{ id: 1, ts_ms: 1 }, "neither"],
    [{ id: 1, status: "END", price: 2 }, "neither"],
    [debezium({ op: undefined }), "neither"],
    [debezium({ op: "x" }), 'op is "x"'],
    [debezium({ source: null }), 'no "source"'],
    [debezium({}, { table: null }), "names no schema and table"],
    [debezium({}, { connector: "db2" }), '"db2"'],
    [debezium({}, { scn: "soon" }), "source.scn"],
    [debezium({}, { ts_ms: "noon" }), "not a time"],
    [debezium({ op: "d", after: null }, POSTGRESQL), "REPLICA IDENTITY"],
    [debezium({ op: "u", after: null }, MYSQL), "binlog_row_image"],
  ])("%j is a fault", (record, says) => {
    expect(faultOf(record)).toContain(says);
  });

  test("a schema change is a change for each table", () => {
    const tableChanges = [
      { type: "CREATE", id: '"shop"."a,b"', table: { primaryKeyColumnNames: ["id"] } },
      { type: "DROP", id: '"other"."c"', table: null },
    ];
    const { changes } = decode({ source: { ...MYSQL, snapshot: "true" }, ddl: "text", tableChanges });
    const common = { operation: "ddl", snapshot: true, ddl: { statement: "text", dialect: "mysql" } };
    expect(changes).toMatchObject([
      { ...common, table: { schema: "shop", name: "a,b" }, shape: { keys: ["id"] } },
      { ...common, table: { schema: "other", name: "c" }, shape: undefined },
    ]);
    expect(changeOf({ source: MYSQL, ddl: "truncate item", tableChanges: [] }).table.name).toBe("item");
  });
});

test.each([
  ["c", { scn: "900", commit_scn: "905", rs_id: " 0x000000.00000001.0010 ", ssn: 2 }, "905.900.65552.2", true],
  ["c", { scn: "900" }, "900.900.0.0", false],
  ["r", { scn: "900", ssn: 3, snapshot: "last" }, "900.0.0.0", false],
  ["r", { scn: "900", commit_scn: "905", snapshot: "incremental" }, "905.900.0.0", false],
  ["r", { scn: null, snapshot: "incremental" }, undefined, undefined],
  ["c", { ...POSTGRESQL, sequence: '["100","120"]' }, "100.120", true],
  ["c", { ...POSTGRESQL, sequence: '[null,"120"]' }, "120.120", false],
  ["r", POSTGRESQL, "120.0", false],
  ["c", MYSQL, "3.154.0", true],
  ["r", MYSQL, "3.153.0", false],
  ["c", { ...MYSQL, file: "" }, undefined, undefined],
  ["c", { ...SQL_SERVER, change_lsn: "00000001:00000000:000a", event_serial_no: 2 }, `65538.${2 ** 48 + 10}.2`, true],
  ["r", { ...SQL_SERVER, change_lsn: null }, "65538.0.0", false],
])("the position of %s at %j", (op, source, text, commitOrdered) => {
  const { position } = changeOf(debezium({ op }, source));
  expect([position?.text, position?.commitOrdered]).toEqual([text, commitOrdered]);
});

describe("values", () => {
  const time = (name: string): object => ({ name: `io.debezium.time.${name}` });
  const decimal = (scale: string, precision?: string): object => ({
    type: "bytes",
    name: "org.apache.kafka.connect.data.Decimal",
    parameters: { scale, "connect.decimal.precision": precision },
  });
  const propagated = (type: string, length?: string, scale?: string): object => ({
    type: "string",
    parameters: Object.fromEntries(
      Object.entries({ type, length, scale }).map(([name, value]) => [`__debezium.source.column.${name}`, value]),
    ),
  });
  const DAY = '"year":2026,"month":3,"day":1';
  const CLOCK = '"hour":9,"minute":15,"second":2,"nanos":120000000';
  const SPAN = '"hours":-838,"minutes":-59,"seconds":-58,"nanos":-500000000';
  const recordWith = (field: object, json: string): string =>
    JSON.stringify(withSchema([{ ...field, field: "V" }], debezium({ after: { ID: 7, V: "?" } }))).replace('"?"', json);

  test.each([
    [decimal("4", "9"), '"/Y8="', "decimal(9,4)", "-0.0625"],
    [decimal("-3", "4"), '"Jw8="', "decimal(7,0)", "9999000"],
    [decimal("2046", "5"), "9999900", "decimal(7,0)", "9999900"],
    [decimal("0"), '"AP//////////"', "decimal(38,0)", "18446744073709551615"],
    [decimal("2", "5"), "10.50", "decimal(5,2)", "10.50"],
    [decimal("2", "5"), "null", "decimal(5,2)", "null"],
    [{ name: "io.debezium.data.VariableScaleDecimal" }, '{"scale":8,"value":"AQ=="}', "number", "0.00000001"],
    [{ name: "io.debezium.data.VariableScaleDecimal" }, '{"scale":"1","value":"AQ=="}', "number", "0.1"],
    [time("Date"), "19439", "date", '"2023-03-23"'],
    [time("Date"), "-2147472692", "date", '"-2147472692 days from 1970"'],
    [time("Date"), "2146033979", "date", '"infinity"'],
    [time("Timestamp"), "-1", "timestamp", '"1969-12-31 23:59:59.999"'],
    [time("MicroTimestamp"), "1679581805000001", "timestamp", '"2023-03-23 14:30:05.000001"'],
    [time("NanoTimestamp"), "1679581805123456789", "timestamp", '"2023-03-23 14:30:05.123456789"'],
    [time("MicroTimestamp"), "9223372036825200000", "timestamp", '"infinity"'],
    [time("MicroTimestamp"), "9223372036854775807", "timestamp", '"infinity"'],
    [time("MicroTimestamp"), "-9223372036854775808", "timestamp", '"-infinity"'],
    [time("Timestamp"), "253402300800000", "timestamp", '"2932897 days from 1970 00:00:00.000"'],
    [time("ZonedTimestamp"), '"2023-03-23T07:10:00+01:00"', "timestamp", '"2023-03-23T07:10:00+01:00"'],
    [time("IsoTimestamp"), '"2023-03-23T07:10:00Z"', "timestamp", '"2023-03-23T07:10:00"'],
    [time("MicroTime"), "-90000000001", "string", '"-25:00:00.000001"'],
    [time("IsoTime"), '"09:15:02.123Z"', "string", '"09:15:02.123"'],
    [time("IsoDate"), '"+5877611-06-21Z"', "date", '"infinity"'],
    [time("IsoTimestamp"), '"-292275055-05-16T23:00:00Z"', "timestamp", '"-infinity"'],
    [{ name: "org.apache.kafka.connect.data.Date" }, "2146033979", "date", '"infinity"'],
    [time("StructuredDate"), `{${DAY},"specialValue":null}`, "date", '"2026-03-01"'],
    [time("StructuredDate"), '{"year":0,"month":0,"day":0}', "date", '"0000-00-00"'],
    [time("StructuredDate"), '{"year":-43,"month":3,"day":15}', "date", '"-0043-03-15"'],
    [time("StructuredDate"), '{"year":null,"specialValue":"POSITIVE_INFINITY"}', "date", '"infinity"'],
    [time("StructuredTime"), `{${CLOCK},"precision":3}`, "string", '"09:15:02.120"'],
    [time("StructuredTime"), '{"hour":0,"minute":0,"second":0,"nanos":1}', "string", '"00:00:00.000000001"'],
    [time("StructuredTimestamp"), `{${DAY},${CLOCK},"precision":6}`, "timestamp", '"2026-03-01 09:15:02.120000"'],
    [time("StructuredZonedTime"), `{${CLOCK},"offsetSeconds":0}`, "string", '"09:15:02.120000Z"'],
    [
      time("StructuredZonedTimestamp"),
      `{${DAY},${CLOCK},"offsetSeconds":-12600,"zoneId":"America/St_Johns"}`,
      "timestamp",
      '"2026-03-01T09:15:02.120000-03:30"',
    ],
    [time("StructuredDuration"), `{"years":1,"months":2,"days":-3,${SPAN}}`, "string", '"P1Y2M-3DT-838H-59M-58.5S"'],
    [propagated("NUMERIC", "10", "2"), '"-12.50"', "decimal(10,2)", '"-12.50"'],
    [propagated("NUMERIC", "5", "2046"), '"-100.000"', "decimal(7,0)", '"-100.000"'],
    [propagated("NUMBER", "2", "6"), '"0.000012"', "decimal(6,6)", '"0.000012"'],
    [propagated("NUMBER", "38", "-1"), '"10"', "string", '"10"'],
    [propagated("NUMERIC", "0"), '"NAN"', "string", '"NAN"'],
    [propagated("BYTEA"), '"00fffe10"', "string", '"00fffe10"'],
    [{ type: "bytes" }, '"AP8="', "binary", '"AP8="'],
    [{ type: "int8" }, "1", "tinyint", "1"],
    [{ type: "float64" }, '"NaN"', "double", '"NaN"'],
    [{ type: "array", items: time("Date") }, "[0,null]", "string", '["1970-01-01",null]'],
    [{ type: "map", values: decimal("1") }, '{"a":"AQ=="}', "string", '{"a":0.1}'],
    [{ type: "struct", fields: [{ field: "d", ...time("Date") }] }, '{"d":1}', "string", '{"d":"1970-01-02"}'],
    [{ type: "struct", fields: [] }, '{"scale":0,"value":"AQ=="}', "string", '{"scale":0,"value":"AQ=="}'],
  ])("%j with %s", (field, json, type, plain) => {
    const { shape, after } = changeOf(recordWith(field, json));
    expect(shape?.types).toEqual([["V", type]]);
    expect(stringifyExact(after ?? null)).toBe(`{"ID":7,"V":${plain}}`);
  });

  test.each([decimal("2"), time("Date")])("a value that is not of %j names its column only", (field) => {
    const fault = faultOf(recordWith(field, '"top secret"'));
    expect(fault).toContain('column "V"');
    expect(fault).not.toContain("secret");
  });

  test("a variable-scale decimal is known without a schema", () => {
    const after = { N: { scale: 1, value: "DA==" }, OTHER: { scale: 1, value: "DA==", unit: "kg" } };
    expect(changeOf(debezium({ after })).after).toEqual({ ...after, N: 1.2 });
  });

  test("structured times are known without a schema, and MySQL's duration is a TIME", () => {
    const after = JSON.parse(
      `{"D":{${DAY},"specialValue":null},"T":{"years":0,"months":0,"days":0,${SPAN}},"X":{${DAY}}}`,
    );
    expect(changeOf(debezium({ after }, MYSQL)).after).toEqual({ D: "2026-03-01", T: "-838:59:58.500000", X: after.X });
  });

  test.each([
    ["hex", "00fffe10"],
    ["base64", "AP/+EA=="],
    ["base64-url-safe", "AP_-EA=="],
  ] as const)("binary.handling.mode=%s is read where the source's types are propagated", (binaryHandlingMode, text) => {
    const told = createDecoder({ timeZone: "UTC", format: { binaryHandlingMode } });
    const decode = (json: string) => withParsedImages(told.decode(recordWith(propagated("BYTEA"), json), "here"));
    expect(decode(`"${text}"`).changes).toMatchObject([
      { after: { V: "AP/+EA==" }, shape: { types: [["V", "binary"]] } },
    ]);
    expect(decode('"no such text!"').fault?.message).toContain('column "V"');
  });

  test("equal schemas share a shape, however they are printed", () => {
    const record = withSchema([{ field: "ID", type: "int32" }], debezium());
    const { shape } = changeOf(record);
    expect(changeOf(record).shape).toBe(shape);
    expect(changeOf(JSON.stringify(record, null, 2)).shape).toBe(shape);
  });

  const placeholder = "__debezium_unavailable_value";
  const bytes = Buffer.from(placeholder);
  test.each(
    [
      placeholder,
      bytes.toString("base64"),
      bytes.toString("hex"),
      [placeholder],
      [...bytes],
      { [placeholder]: placeholder },
      JSON.stringify({ [placeholder]: placeholder }),
      ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"],
    ].map((value) => [value]),
  )("%j makes the column absent", (value) => {
    expect(changeOf(debezium({ after: { ID: 7, V: value } })).after).toEqual({ ID: 7 });
    expect(changeOf(recordWith(decimal("2"), JSON.stringify(value))).after).toEqual({ ID: 7 });
  });
});
