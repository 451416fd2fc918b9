// DuckDB SQL that spells a row of the relation `planned` as a change record.
import { type Column, type ColumnType, columnsOf, rowValues } from "./columns.js";
import { literal } from "./duckdb.js";
import { changeCount, type Workload } from "./history.js";

type Spelling = (column: Column & { sql: string }) => string;

/** In microseconds since 1970. */
const FIRST_COMMIT = 1772356500000000;

export function recordSql(workload: Workload): string {
  // Transactions have ten changes, a millisecond apart.
  const transaction = workload.bulk ? "0::BIGINT" : "((pos - 1) // 10)::BIGINT";
  const committed = `make_timestamp(${FIRST_COMMIT} + ${transaction} * 1000)`;
  return workload.format ? debezium(workload, transaction, committed) : goldenGate(workload, committed);
}

function goldenGate(workload: Workload, committed: string): string {
  const spell: Spelling = ({ type, sql }) =>
    type === "timestamp" ? `strftime(${sql}, '"%Y-%m-%d %H:%M:%S.%f"')` : plain(type, sql);
  return `concat(
    '{"table":"SHOP.ORDERS_', tab, '","op_type":"', op,
    '","op_ts":"', strftime(${committed}, '%Y-%m-%d %H:%M:%S.%f'),
    '","current_ts":"', strftime(${committed} + INTERVAL 2 SECOND, '%Y-%m-%dT%H:%M:%S.%f'),
    '","pos":"', lpad(pos::VARCHAR, 20, '0'), '","primary_keys":["ID"]',
    CASE WHEN op <> 'I' THEN ',"before":' || ${image(rowValues(workload, "id_before", "version_before"), spell)} END,
    CASE WHEN op <> 'D' THEN ',"after":' || ${image(rowValues(workload, "id", "pos"), spell)} END, '}')`;
}

/** As the PostgreSQL connector sends it. Without schemas, that has `decimal.handling.mode=string`. */
function debezium(workload: Workload, transaction: string, committed: string): string {
  const hasSchemas = workload.format === "debezium with schemas";
  const spell: Spelling = ({ name, type, sql }) => {
    if (type === "timestamp") return `epoch_us(${sql})::VARCHAR`;
    if (type === "decimal(12,2)") return `'"' || ${hasSchemas ? base64(`(${sql} * 100)::BIGINT`) : sql} || '"'`;
    if (!workload.mixed || name !== "CITY") return plain(type, sql);
    return `if(op = 'U' AND hash(pos) % 5 = 0, '"__debezium_unavailable_value"', ${plain(type, sql)})`;
  };
  const keyOnly: Spelling = (column) => (column.name === "ID" ? spell(column) : "'null'");
  const before = image(rowValues(workload, "id_before", "version_before"), workload.mixed ? keyOnly : spell);
  const lsn = `(24000000 + ${workload.bulk ? 0 : "pos"}::BIGINT * 200)`;
  const lastCommit = `if(op = 'R', 'null', '\\"' || (24000100 + ${transaction} * 2000) || '\\"')`;
  const payload = `concat(
    '{"before":', if(op = 'D' OR op = 'U' AND ${!workload.mixed}, ${before}, 'null'),
    ',"after":', if(op = 'D', 'null', ${image(rowValues(workload, "id", "pos"), spell)}),
    ',"source":{"version":"3.0.0.Final","connector":"postgresql","name":"shop","ts_ms":', epoch_ms(${committed}),
    ',"snapshot":"', CASE WHEN op <> 'R' THEN 'false' WHEN pos = ${changeCount(workload)} THEN 'last' ELSE 'true' END,
    '","db":"shop","sequence":"[', ${lastCommit}, ',\\"', ${lsn}, '\\"]","schema":"SHOP","table":"ORDERS_', tab,
    '","txId":', 700 + ${transaction}, ',"lsn":', ${lsn}, ',"xmin":null},"transaction":null,"op":"',
    if(op = 'I', 'c', lower(op)), '","ts_ms":', epoch_ms(${committed}) + 2000 + pos // 100, '}')`;
  if (!hasSchemas) return payload;
  return `concat('{"schema":', replace(${literal(connectSchema(workload))}, '#', tab::VARCHAR), ',"payload":', ${payload}, '}')`;
}

function image(values: Parameters<Spelling>[0][], spell: Spelling): string {
  return `'{' || concat_ws(',', ${values.map((value) => `'"${value.name}":' || ${spell(value)}`).join(", ")}) || '}'`;
}

function plain(type: ColumnType, sql: string): string {
  return type === "string" ? `coalesce(to_json(${sql})::VARCHAR, 'null')` : `${sql}::VARCHAR`;
}

/** The shortest two's complement of a number that is not negative. */
function base64(number: string): string {
  return `to_base64(unhex(lpad(hex(${number}), (length(bin(${number})) // 8 * 2 + 2)::INT, '0')))`;
}

const CONNECT_TYPES: Record<ColumnType, object> = {
  bigint: { type: "int64" },
  string: { type: "string" },
  "decimal(12,2)": {
    type: "bytes",
    name: "org.apache.kafka.connect.data.Decimal",
    version: 1,
    parameters: { scale: "2", "connect.decimal.precision": "12" },
  },
  timestamp: { type: "int64", name: "io.debezium.time.MicroTimestamp", version: 1 },
};

/** `#` stands for the table's number. */
function connectSchema(workload: Workload): string {
  const fieldsOf = (type: string, ...names: string[]) => names.map((field) => ({ type, optional: true, field }));
  const struct = (name: string, fields: object[], field?: string) => ({
    type: "struct",
    fields,
    optional: true,
    name,
    field,
  });
  const row = columnsOf(workload).map(({ name, type }) => ({
    ...CONNECT_TYPES[type],
    optional: name !== "ID",
    field: name,
  }));
  const source = [
    ...fieldsOf("string", "version", "connector", "name", "snapshot", "db", "sequence", "schema", "table"),
    ...fieldsOf("int64", "ts_ms", "txId", "lsn", "xmin"),
  ];
  const transaction = [...fieldsOf("string", "id"), ...fieldsOf("int64", "total_order", "data_collection_order")];
  return JSON.stringify(
    struct("shop.SHOP.ORDERS_#.Envelope", [
      ...["before", "after"].map((field) => struct("shop.SHOP.ORDERS_#.Value", row, field)),
      struct("io.debezium.connector.postgresql.Source", source, "source"),
      struct("event.block", transaction, "transaction"),
      ...fieldsOf("string", "op"),
      ...fieldsOf("int64", "ts_ms"),
    ]),
  );
}
