import type { Workload } from "./history.js";

export type ColumnType = "bigint" | "string" | "decimal(12,2)" | "timestamp";

export interface Column {
  name: string;
  type: ColumnType;
}

interface Recipe extends Column {
  /** DuckDB SQL for the value, given SQL for a pseudo-random whole number and for the row's number. */
  value(random: string, id: string): string;
  /** Whether an update gives it a new value. */
  changes: boolean;
}

const whole = (limit: number) => (random: string) => `${random} % ${limit}`;
const money = (random: string): string => `(${random} % 10000000)::DECIMAL(12, 0) * 0.01`;
const time = (random: string): string => `make_timestamp(1767225600000000 + ${random} % 5000000000000)`;
const note = (random: string): string => `CASE WHEN ${random} % 10 > 0 THEN 'Ref ' || lower(hex(${random})) END`;

function oneOf(...words: string[]): (random: string) => string {
  return (random) => `['${words.join("', '")}'][1 + ${random} % ${words.length}]`;
}

const ORDER: Recipe[] = [
  { name: "ID", type: "bigint", changes: false, value: (_, id) => id },
  { name: "CUSTOMER_ID", type: "bigint", changes: false, value: whole(1_000_000) },
  { name: "STATUS", type: "string", changes: true, value: oneOf("NEW", "PAID", "PACKED", "SHIPPED", "RETURNED") },
  { name: "QUANTITY", type: "bigint", changes: true, value: whole(100) },
  { name: "AMOUNT", type: "decimal(12,2)", changes: true, value: money },
  { name: "CURRENCY", type: "string", changes: false, value: oneOf("EUR", "USD", "JPY", "BRL") },
  { name: "CITY", type: "string", changes: false, value: oneOf("Berlin", "São Paulo", "Osaka", "Nairobi", "Lima") },
  { name: "NOTE", type: "string", changes: true, value: note },
  { name: "CREATED_AT", type: "timestamp", changes: false, value: time },
  { name: "UPDATED_AT", type: "timestamp", changes: true, value: time },
];

/** What a `mixed` workload has instead: a text key in no order, and text that JSON must escape. */
const MIXED: Record<string, Partial<Recipe>> = {
  ID: { type: "string", value: (random, id) => `lower(hex(${random} % 4294967296)) || '-' || ${id}` },
  NOTE: { value: (random) => `${note(random)} || ${oneOf("", ' "urgent"', "\nC:\\orders\t✓")(random)}` },
};

/** A table of orders. A wider one repeats the columns after the key, numbered. */
function recipes({ columns, mixed }: Workload): Recipe[] {
  return Array.from({ length: columns }, (_, index) => {
    const usual = ORDER[index && 1 + ((index - 1) % (ORDER.length - 1))] as Recipe;
    const recipe = { ...usual, ...(mixed && MIXED[usual.name]) };
    return index < ORDER.length ? recipe : { ...recipe, name: `${recipe.name}_${index}` };
  });
}

export function columnsOf(workload: Workload): Column[] {
  return recipes(workload).map(({ name, type }) => ({ name, type }));
}

/** A row is a function of the seed, and of SQL for its number and its version, which is 0 in the starting table. */
export function rowValues(workload: Workload, id: string, version: string): (Column & { sql: string })[] {
  return recipes(workload).map(({ name, type, changes, value }, index) => {
    const salt = `${changes ? version : 0}::BIGINT * 1000003 + ${workload.seed * 10007 + index}`;
    return { name, type, sql: `(${value(`(hash(xor(hash(${salt}), ${id}::UBIGINT)) >> 1)::BIGINT`, id)})::${type}` };
  });
}
