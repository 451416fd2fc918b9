import type { Cell, Column } from "../../../src/model/column.js";
import type { Commit, OtherRows } from "../../../src/model/engine.js";
import { CHANGE_FEED, type TableLayout } from "../../../src/model/layout.js";
import { inOrder } from "../../support/change-feed.js";
import { EDGE_ROWS, EVERY_TYPE } from "./every-type.js";
import { drop, Lake, put, TABLE } from "./lake.js";

export const FEED = { [CHANGE_FEED]: "true" };

export async function lakeWith(columns: Column[], layout: TableLayout): Promise<Lake> {
  const lake = await Lake.open();
  await lake.engine.create(TABLE, columns, layout);
  return lake;
}

const ODD_TEXTS: Cell[] = ["a/b=c %20+:'\"\\#?*[", ` ..é😀${"z".repeat(300)}`, "null", null];

/** `EDGE_ROWS`, with texts and bytes that a partition can hold. */
export const PARTITION_ROWS: Cell[][] = EDGE_ROWS.map((row, at) =>
  row.map((cell, column) => {
    const { type } = EVERY_TYPE[column] as Column;
    return type === "string" ? (ODD_TEXTS[at] as Cell) : type === "binary" ? (cell === null ? null : "aGk=") : cell;
  }),
);

/** A table that is partitioned by a column of each type. Its second merge has moved the row 1 to the partition of NULLs. */
export async function partitionedByEveryType(): Promise<{ lake: Lake; rows: Cell[][]; feed: Cell[][] }> {
  const partitionBy = EVERY_TYPE.slice(1).map(({ name }) => name);
  const lake = await lakeWith(EVERY_TYPE, { partitionBy, properties: FEED });
  const [first, ...others] = PARTITION_ROWS as [Cell[], ...Cell[][]];
  const moved = first.map((cell, column) => (column === 0 ? cell : null));
  await lake.merge(
    EVERY_TYPE,
    PARTITION_ROWS.map((row) => put(...row)),
  );
  await lake.merge(EVERY_TYPE, [put(...moved)]);
  const inserts = PARTITION_ROWS.map((row) => [...row, "insert", "1"]);
  const feed = inOrder([...inserts, [...first, "update_preimage", "2"], [...moved, "update_postimage", "2"]]);
  return { lake, rows: [moved, ...others], feed };
}

export const HISTORY_COLUMNS: Column[] = [
  { name: "id", type: "bigint" },
  { name: "region", type: "string" },
  { name: "name", type: "string" },
  { name: "gone", type: "boolean" },
];

export interface Step extends Commit {
  /** The table's rows by a model, after this commit. */
  rows: Cell[][];
}

/** Merges random whole and partial changes, truncates and nothing at all, with purges in between. */
export async function randomHistory(lake: Lake, seed: number, merges: number): Promise<Step[]> {
  let state = seed;
  const below = (limit: number): number => {
    state = (state * 48_271) % 2_147_483_647;
    return state % limit;
  };
  const model = new Map<string, Cell[]>();
  const steps: Step[] = [];
  const record = (commit: Commit): number => steps.push({ ...commit, rows: inOrder([...model.values()]) });
  for (let merge = 0; merge < merges; merge++) {
    const ids = new Set(Array.from({ length: merge === 0 ? 60 : below(12) }, () => String(below(50))));
    const others = merge % 5 === 4 ? TRUNCATES[Math.floor(merge / 5) % 2] : undefined;
    for (const [id, row] of others ? model : []) {
      if (ids.has(id)) continue;
      if (others?.action === "delete") model.delete(id);
      else model.set(id, row.with(3, "true"));
    }
    const isPartial = below(2) === 0;
    const changes = [...ids].map((id) => {
      if (below(4) === 0) {
        model.delete(id);
        return drop(id, null, null, null);
      }
      const old = model.get(id);
      const row = [id, ["eu", "u/s", null][below(3)] as Cell, `name ${below(100)}`, null];
      const absent = isPartial && old ? 1 + below(2) : -1;
      model.set(
        id,
        row.map((cell, at) => (at === absent ? (old?.[at] as Cell) : cell)),
      );
      return put(...row.map((cell, at) => (at === absent ? undefined : cell)));
    });
    const commit = await lake.merge(HISTORY_COLUMNS, changes, { others });
    record(commit);
    if (merge % 7 !== 6) continue;
    await lake.engine.maintain(TABLE, undefined, { purge: true });
    const version = (await lake.engine.describe(TABLE))?.version as number;
    if (version > commit.version) record({ ...commit, version, inserted: 0, updated: 0, deleted: 0 });
  }
  return steps;
}

const TRUNCATES: OtherRows[] = [{ action: "flag", column: "gone" }, { action: "delete" }];
