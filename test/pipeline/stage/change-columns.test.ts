import fc from "fast-check";
import { expect, test } from "vitest";
import { withRank } from "../../../src/model/staged-change.js";
import { TextSlice } from "../../../src/model/values/text-slice.js";
import { decodeBatchFile, encodeBatchFile } from "../../../src/pipeline/stage/batch-file.js";
import { ChangeColumns } from "../../../src/pipeline/stage/change-columns.js";
import { Origins } from "../../../src/pipeline/stage/origins.js";
import { type RoutedChange, routeRowChange } from "../../../src/pipeline/stage/routed-change.js";
import { checkSettings } from "../../../src/settings/load-settings.js";
import { TableMap } from "../../../src/settings/map/table-map.js";

const BATCH = 7;
const table = { schema: "SHOP", name: "ITEM" };
const route = new TableMap(await checkSettings({})).route(table);

/** Few values, the first of them most often, so that neighbours are alike in all but one thing. */
const mostly = (usual: unknown, ...others: unknown[]) =>
  fc.oneof({ weight: 12, arbitrary: fc.constant(usual) }, fc.constantFrom(...others));

const positions = fc.record({
  log: mostly({ kind: "mysql" }, { kind: "mysql", name: "bin" }, { kind: "oracle" }),
  text: fc.constantFrom("1.2", "1.2.0"),
  order: fc.constantFrom("1.2", "9", undefined),
  ordinal: fc.constantFrom("0", undefined),
  unique: fc.boolean(),
  commitOrdered: mostly(true, false),
  gtid: mostly({ source: "a", number: "1" }, { source: "a", number: "2" }, undefined),
  server: mostly("1", "2"),
});
const images = fc.constantFrom(undefined, ...["{}", `{"A":"é${"x".repeat(900)}"}`].map(TextSlice.ofJson));
const times = fc.constantFrom(undefined, 0, -5, 1772356502000001);

const changes = fc
  .tuple(
    fc.record({
      operation: fc.constantFrom("insert", "update", "delete", "truncate"),
      position: fc.option(positions, { nil: undefined, freq: 12 }),
      placement: mostly(undefined, { kind: "before-all" }, { kind: "as-before", rank: "1" }),
      initialSnapshot: mostly(undefined, { endsTable: true }, { endsTable: false }),
      laterTime: mostly(undefined, 5),
      time: times,
      sentAt: times,
      xid: fc.constantFrom(undefined, "", "é"),
      commitNumber: fc.constantFrom(undefined, "12"),
      snapshot: fc.boolean(),
      splitsKeyChanges: fc.boolean(),
      before: images,
      after: images,
      shape: fc.constantFrom(undefined, { keys: ["A"] }, { keys: ["B"] }),
    }),
    fc.record({
      rank: fc.constantFrom("1.2", "1.3"),
      ordinal: fc.constantFrom(undefined, "0"),
      rewoundAt: times,
      continues: fc.boolean(),
      unranked: fc.boolean(),
      ddl: mostly(undefined, { id: "1", statement: "DROP TABLE ITEM" }),
      headUpdate: mostly(undefined, { dropped: true }),
      isSweep: mostly(undefined, true),
    }),
    fc.constantFrom("in:1", "in:2"),
  )
  .map(
    ([change, ranked, place]): RoutedChange => ({ ...routeRowChange({ table, ...change }, place, route), ...ranked }),
  );

/** A slice has all of its buffer, which is slow to compare. */
const shown = (change: RoutedChange) => ({ ...change, before: `${change.before}`, after: `${change.after}`, route: 0 });

test.each(["parquet", "avro"] as const)("changes come back whole from their columns, and from %s", async (format) => {
  const property = fc.asyncProperty(fc.array(changes, { minLength: 1, maxLength: 30, size: "max" }), async (added) => {
    const [columns, origins] = [new ChangeColumns(BATCH), new Origins()];
    for (const change of added) {
      columns.append(change);
      origins.add(change);
    }
    const expected = added.map((change, index) => ({ ...change, batch: BATCH, index }));
    expect(columns.all().map((staged) => shown(origins.routed(staged)))).toEqual(expected.map(shown));

    const read = await decodeBatchFile(format, Buffer.from(await encodeBatchFile(format, columns)), BATCH);
    const staged = (change: RoutedChange) => shown(withRank(change, change));
    expect(read.all().map(staged)).toEqual(expected.map(staged));
  });
  await fc.assert(property, { seed: 1, numRuns: 150 });
});
