/** What each archive in test/fixtures/format-1 holds. The tests and the program that makes the archives both read it. */
import type { SettingsInput } from "../../src/index.js";
import * as sources from "./records.js";
import { logOf, type Source, sourceTable } from "./records.js";
import { between, LATE, type Mode, type Step, stepNamed, without } from "./story.js";

export interface Fixture {
  name: string;
  source: Source;
  modes: Mode[];
  /** The steps of each batch that the release staged. */
  batches: Step[][];
  /** The steps that it was never sent, though it was sent later ones. */
  late: Step[];
  settings?: SettingsInput;
  /** What else the release went through, at its last batch. */
  state?:
    | "waiting"
    | "paused"
    | "planned"
    | "merged, not recorded"
    | "held by a value"
    | "held for a key"
    | "released"
    | "horizon"
    | "epoch before"
    | "epoch after";
}

const EVERY_MODE: Mode[] = ["mirror", "soft-delete", "history", "landing", "append"];
const THREE_MODES: Mode[] = ["mirror", "history", "append"];

/** Batches that end before each of the named steps. */
function cutAt(ends: string[], late: Step[] = []): Pick<Fixture, "batches" | "late"> {
  return { batches: ends.map((end, index) => without(between(ends[index - 1], end), late)), late };
}

/** The first batch and the last end among the rows of one statement. */
const ENDS = ["insert 6 new", "update 1 late", "insert 9 new"];
const usual = { source: sources.withPos, modes: THREE_MODES, ...cutAt(ENDS, LATE) };
const inOrder = { modes: THREE_MODES, ...cutAt(ENDS) };
const inSnapshot = { modes: THREE_MODES, ...cutAt(["insert 3 new"]) };
const afterSnapshot = { modes: THREE_MODES, ...cutAt(["update 3 first"]) };
const avro = { stage: { format: "avro" } } as const;

export const FILE_FIXTURES: Fixture[] = [
  { ...usual, name: "goldengate", modes: EVERY_MODE },
  { ...usual, name: "goldengate-csn", source: sources.withCsn },
  { ...inOrder, name: "no-positions", source: sources.withoutPositions },
  { ...inOrder, name: "arrival", source: sources.withFallingPos, settings: { order: "arrival" } },
  { ...usual, name: "oracle", source: sources.oracle },
  { ...inSnapshot, name: "oracle-in-snapshot", source: sources.oracle },
  { ...usual, name: "postgresql", source: sources.postgresql },
  { ...usual, name: "postgresql-total-order", source: sources.postgresqlWithTotalOrder, settings: avro },
  { ...afterSnapshot, name: "postgresql-after-snapshot", source: sources.postgresqlWithTotalOrder },
  { ...usual, name: "mysql", source: sources.mysql },
  { ...usual, name: "mysql-gtid", source: sources.mysqlWithGtids },
  { ...inSnapshot, name: "mysql-gtid-in-snapshot", source: sources.mysqlWithGtids },
  { ...usual, name: "sql-server", source: sources.sqlServer },
  { ...usual, name: "waiting", source: sources.mysqlWithGtids, state: "waiting" },
  { ...usual, name: "paused-avro", modes: ["soft-delete", "append"], settings: avro, state: "paused" },
  { ...usual, name: "plan-before-merge", modes: EVERY_MODE, state: "planned" },
  { ...usual, name: "plan-after-merge", modes: EVERY_MODE, state: "merged, not recorded" },
  { ...usual, name: "hold-value", modes: ["history"], state: "held by a value" },
  { ...usual, name: "hold-key", modes: ["mirror"], source: sources.withoutKeys, state: "held for a key" },
  { ...usual, name: "discards", modes: ["history", "append"], state: "released" },
  { ...usual, name: "discards-mysql", modes: ["history", "append"], source: sources.mysqlWithGtids, state: "released" },
  { ...usual, name: "horizon", state: "horizon" },
  {
    ...usual,
    ...cutAt(["insert 6 new", "move 4", "insert 9 new"], LATE),
    name: "epoch",
    source: sources.withNewTrail(5),
    state: "epoch before",
  },
  {
    ...usual,
    ...cutAt(["insert 6 new", "insert 7 new"], LATE),
    name: "epoch-just-closed",
    source: sources.withNewTrail(6),
    state: "epoch after",
  },
];

export function fixtureNamed(name: string): Fixture {
  return FILE_FIXTURES.find((fixture) => fixture.name === name) as Fixture;
}

/** The release stopped in the middle of a message, which holds a transaction. */
export const KAFKA: Fixture = {
  ...cutAt(["update 8 twice"]),
  name: "kafka",
  source: sources.withoutPositions,
  modes: THREE_MODES,
};
export const KAFKA_DEBEZIUM: Fixture = { ...usual, name: "kafka-postgresql", source: sources.postgresqlWithTotalOrder };

const stream = { source: sources.dataStream, modes: THREE_MODES };

/** But for `plain`, the release's first run began at transaction 2. Its replays began at the start of the trail. */
export const DATA_STREAMS = {
  plain: { ...stream, ...cutAt(["update 8 twice"]), name: "data-stream" },
  lateStart: {
    ...stream,
    ...cutAt(["update 8 twice"], between(undefined, "update 1 early")),
    name: "data-stream-late",
  },
  /** Its replay stopped among the changes that it had never staged. */
  earlyReplay: {
    ...stream,
    ...cutAt(["update 8 twice"], between("insert 4 new", "update 1 early")),
    name: "replay-early",
  },
  /** Its replay stopped among the changes that it had staged. */
  lateReplay: { ...stream, ...cutAt(["update 8 twice"]), name: "replay-late" },
} satisfies Record<string, Fixture>;

/** The late step that the "held by a value" and "released" fixtures were sent with a text for its QTY. */
export const MISTYPED = stepNamed("update 1 late");

/** Retention goes by the clock, and the archives only get older. */
export function settingsOf({ modes, source, settings }: Pick<Fixture, "modes" | "settings"> & Partial<Fixture>) {
  const map = modes.map((mode) => ({
    source: `SHOP.${sourceTable(mode)}`,
    types: { ID: "bigint", QTY: "int" },
    keys: source && !source.isDebezium ? undefined : ["ID"],
    ...(mode === "landing" ? { mode: "append" as const, landing: "{schema}/{table}/{date}" } : { mode }),
  }));
  return { ...settings, map, stage: { retention: "100y", ...settings?.stage } } satisfies SettingsInput;
}

export function recordsOf({ source, modes }: Fixture, steps: Step[]): object[] {
  return logOf(modes, steps).flatMap(source.recordsOf);
}

/** Debezium's tables have a partition each. GoldenGate's transactions are a message each, in one partition. */
export function messagesOf(fixture: Fixture, steps: Step[]) {
  const { source, modes } = fixture;
  if (source.isDebezium) {
    return logOf(modes, steps).flatMap((entry) =>
      source.recordsOf(entry).map((value) => ({ partition: modes.indexOf(entry.mode), value })),
    );
  }
  return [...new Set(steps.map(({ transaction }) => transaction))].map((transaction) => {
    const records = recordsOf(
      fixture,
      steps.filter((step) => step.transaction === transaction),
    );
    return { value: records.map((record) => JSON.stringify(record)).join("\n") };
  });
}
