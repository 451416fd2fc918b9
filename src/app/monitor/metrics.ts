import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import type { PipelineEvent } from "../../model/events.js";
import { COPY_STATES, type CopyStatus } from "../copies/copy-status.js";
import { type Health, type PartHealth, TABLE_STATES, tableHealth } from "../health/health.js";
import type { StageSummary } from "../health/stage-reader.js";
import type { TableStatus } from "../operations/status.js";

const OPERATIONS = ["insert", "update", "delete", "truncate", "ddl"] as const;

const TABLE_GAUGES: Record<string, [help: string, value: (table: TableStatus) => number | undefined]> = {
  table_lag_seconds: ["How long the oldest unmerged batch has waited.", ({ lagSeconds }) => lagSeconds],
  table_pending_batches: ["Batches that are staged and not merged.", ({ pendingBatches }) => pendingBatches],
  table_pending_changes: ["Changes that are staged and not merged.", ({ pendingChanges }) => pendingChanges],
  table_merged_up_to_timestamp_seconds: ["The latest source commit time that is merged.", (t) => seconds(t.mergedUpTo)],
  table_last_merge_timestamp_seconds: ["When the table was last merged into.", ({ lastMerge }) => seconds(lastMerge)],
  table_equal_timestamp_seconds: ["When the table was last found equal to its source.", (t) => seconds(t.equalAt)],
  table_drifted: [
    "1 if a difference from the source is known and not repaired.",
    ({ drift }) => Number(drift !== null),
  ],
  table_repaired_rows: ["Rows that comparisons with the source have repaired.", ({ repairedRows }) => repairedRows],
};

const PART_LABELS = ["kind", "name"];
const COPY_LABELS = ["table", "database", "target"];

type Sample = [labels: string[], value: number | undefined];

/** What the gauges are made of. Its tables are those of the health. */
type Reading = StageSummary & Health;

/** Counters describe this process. Gauges describe the stage, and are the same on every worker. */
export class Metrics {
  readonly registry = new Registry();
  private summary: StageSummary | undefined;

  private readonly stagedBatches = this.counter("staged_batches", "Batches staged.");
  private readonly stagedChanges = this.counter("staged_changes", "Changes staged.");
  private readonly retries = this.counter("retries", "Calls that met a transient error and are tried again.");
  private readonly merged = this.counter("merged_changes", "Changes merged.", "table", "operation");
  private readonly repeats = this.counter("repeated_changes", "Changes that had been staged before.", "table");
  private readonly missing = this.counter("missing_rows", "Updates that found no row and inserted one.", "table");
  private readonly copied = this.counter("copied_rows", "Rows written to copies.", "table");
  private readonly refills = this.counter("copy_refills", "Copies that were filled from their table.", "table");
  private readonly durations = new Histogram({
    name: "stagemerge_merge_duration_seconds",
    help: "The time to fold and merge one plan.",
    buckets: [0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000],
    registers: [this.registry],
  });

  constructor(private readonly health: () => Health) {
    collectDefaultMetrics({ register: this.registry });
    // These gauges are named like counters, which Prometheus's own linter refuses.
    for (const name of ["handles", "requests", "resources"])
      this.registry.removeSingleMetric(`nodejs_active_${name}_total`);

    for (const [name, [help, value]] of Object.entries(TABLE_GAUGES)) {
      this.gauge(name, help, ["table"], ({ tables }) =>
        tables.filter(({ isDamaged }) => !isDamaged).map((status) => [[status.table], value(status)]),
      );
    }
    this.gauge("table_state", "1 for the state that the table is in.", ["table", "state"], (reading) =>
      reading.tables.flatMap((status) => {
        const own = tableHealth(reading, status).state;
        return TABLE_STATES.map((state): Sample => [[status.table, state], Number(own === state)]);
      }),
    );
    this.partGauge("part_up", "0 while a source, the stage, the queue or an engine is down.", ({ level }) =>
      level === "busy" ? undefined : Number(level === "ok"),
    );
    this.partGauge("part_since_timestamp_seconds", "Since when it has been up, or down.", ({ since }) =>
      seconds(since),
    );
    this.partGauge("part_heard_timestamp_seconds", "When a source last sent anything.", ({ heardAt }) =>
      seconds(heardAt ?? null),
    );
    this.gauge("copy_lag_seconds", "How long the oldest plan that a copy lacks has waited.", COPY_LABELS, (summary) =>
      copiesIn(summary).map(([labels, copy]) => [labels, copy.lagSeconds]),
    );
    this.gauge("copy_state", "1 for the state that the copy is in.", [...COPY_LABELS, "state"], (summary) =>
      copiesIn(summary).flatMap(([labels, copy]) =>
        COPY_STATES.map((state) => [[...labels, state], Number(copy.state === state)]),
      ),
    );
    this.gauge("capture_retained_wal_bytes", "WAL that the source keeps for capture's slot.", ["slot"], ({ slot }) =>
      slot ? [[[slot.name], slot.retainedBytes ?? undefined]] : [],
    );
    this.gauge("discarded_records", "Records in the discards.", [], ({ discards }) => [
      [[], discards.reduce((sum, { count }) => sum + count, 0)],
    ]);
    this.gauge("ddl_reports", "DDL reports in the stage.", [], ({ ddlReports }) => [[[], ddlReports.length]]);
    this.gauge("ddl_open", "DDL statements that were not applied, and need a person.", [], ({ openDdl }) => [
      [[], openDdl.length],
    ]);
    this.gauge("stage_read_timestamp_seconds", "When the gauges were read.", [], ({ at }) => [[[], at / 1000]]);
  }

  listen(event: PipelineEvent): void {
    if (event.type === "retrying") this.retries.inc();
    else if (event.type === "staged") {
      this.stagedBatches.inc();
      this.stagedChanges.inc(event.changes);
    } else if (event.type === "merged") {
      const { table, counts, millis } = event;
      for (const operation of OPERATIONS) this.merged.inc({ table, operation }, counts[operation]);
      this.repeats.inc({ table }, counts.repeats);
      this.missing.inc({ table }, counts.missing);
      this.durations.observe(millis / 1000);
    } else if (event.type === "copied") {
      this.copied.inc({ table: event.table }, event.rows);
      this.refills.inc({ table: event.table }, Number(event.isRefill));
    }
  }

  record(summary: StageSummary): void {
    this.summary = summary;
    // Prometheus sees a counter's first increase only if it has seen the zero.
    for (const { table } of summary.tables) this.missing.inc({ table }, 0);
  }

  private counter(name: string, help: string, ...labelNames: string[]): Counter {
    return new Counter({ name: `stagemerge_${name}_total`, help, labelNames, registers: [this.registry] });
  }

  /** These have a value even if the stage has never been read. The discards and the DDL have gauges of their own. */
  private partGauge(name: string, help: string, value: (part: PartHealth) => number | undefined): void {
    this.register(name, help, PART_LABELS, () =>
      this.health()
        .services.filter(({ kind }) => kind !== "discards" && kind !== "ddl")
        .map((part) => [[part.kind, part.name], value(part)]),
    );
  }

  private gauge(name: string, help: string, labelNames: string[], samples: (reading: Reading) => Sample[]): void {
    this.register(name, help, labelNames, () => (this.summary ? samples({ ...this.summary, ...this.health() }) : []));
  }

  private register(name: string, help: string, labelNames: string[], samples: () => Sample[]): void {
    const gauge: Gauge = new Gauge({
      name: `stagemerge_${name}`,
      help,
      labelNames,
      registers: [this.registry],
      collect: () => {
        gauge.reset();
        for (const [labels, value] of samples()) if (value !== undefined) gauge.labels(...labels).set(value);
      },
    });
  }
}

function copiesIn({ tables }: StageSummary): [labels: string[], copy: CopyStatus][] {
  return tables.flatMap(({ table, copies }) =>
    copies.map((copy): [string[], CopyStatus] => [[table, copy.database, copy.target], copy]),
  );
}

function seconds(time: string | null): number | undefined {
  return time === null ? undefined : Date.parse(time) / 1000;
}
