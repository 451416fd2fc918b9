/** The fixtures with a truncate, a renamed column and an added one, whose positions the stage remembers. */
import { commitTime } from "./story.js";

/** Each is a transaction, numbered by its place in the source's log. */
interface Event {
  number: number;
  operation: "insert" | "update" | "truncate" | "ddl";
  after?: { ID: number; [column: string]: unknown };
  ddl?: string;
}

export const DDL_BATCHES: Event[][] = [
  [
    { number: 1, operation: "insert", after: { ID: 1, NOTE: "truncated" } },
    { number: 3, operation: "truncate" },
    { number: 4, operation: "insert", after: { ID: 3, NOTE: "new" } },
    { number: 5, operation: "insert", after: { ID: 4, NOTE: "new" } },
  ],
  [
    { number: 8, operation: "ddl", ddl: "ALTER TABLE SHOP.ITEM RENAME COLUMN NOTE TO LABEL" },
    { number: 9, operation: "update", after: { ID: 3, LABEL: "renamed" } },
    { number: 10, operation: "ddl", ddl: "ALTER TABLE SHOP.ITEM ADD QTY INTEGER DEFAULT 5" },
  ],
];

export const DDL_LATE: Event[] = [
  { number: 2, operation: "insert", after: { ID: 2, NOTE: "truncated" } },
  { number: 6, operation: "update", after: { ID: 3, NOTE: "late" } },
  { number: 7, operation: "update", after: { ID: 4, NOTE: "late" } },
];

export const DDL_NEXT: Event[] = [
  { number: 11, operation: "insert", after: { ID: 5, LABEL: "new", QTY: 50 } },
  { number: 12, operation: "ddl", ddl: "ALTER TABLE SHOP.ITEM RENAME COLUMN LABEL TO TITLE" },
];

export const DDL_FIXTURES = [
  {
    name: "ddl-goldengate",
    recordOf: ({ number, operation, after, ddl }: Event): object => ({
      table: "SHOP.ITEM",
      op_type: { insert: "I", update: "U", truncate: "T", ddl: "DDL" }[operation],
      op_ts: new Date(commitTime(number)).toISOString(),
      pos: String(number * 100).padStart(20, "0"),
      after,
      ddl,
    }),
  },
  {
    name: "ddl-mysql",
    recordOf: ({ number, operation, after, ddl }: Event): object => ({
      source: {
        connector: "mysql",
        name: "erp",
        ts_ms: commitTime(number),
        snapshot: "false",
        db: "SHOP",
        table: "ITEM",
        server_id: 11,
        gtid: `3f1c2a90-0000-4000-8000-00000000000a:${number}`,
        file: "bin.000009",
        pos: number * 300,
        row: 0,
      },
      op: { insert: "c", update: "u", truncate: "t", ddl: undefined }[operation],
      after,
      ddl,
    }),
  },
];

export const DDL_SETTINGS = { stage: { retention: "100y" }, map: { source: "SHOP.ITEM", keys: ["ID"] } };
