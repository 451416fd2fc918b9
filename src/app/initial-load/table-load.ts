import type { Change, Image, Shape, SourceType } from "../../model/change.js";
import { StagemergeError } from "../../model/errors.js";
import type { Manifest } from "../../model/manifest.js";
import { MODES } from "../../model/modes.js";
import type { Placement } from "../../model/rank.js";
import type { SourceRecord } from "../../model/source.js";
import { quoted } from "../../model/sql-template.js";
import { formatSourceTable, type TableName } from "../../model/table-name.js";
import type { MergeContext } from "../../pipeline/commit/merge-context.js";
import { runIntake } from "../../pipeline/stage/intake.js";
import { LOAD_SOURCE, type LoadPhase, type LoadState, loadNameOf, phaseOf } from "../../pipeline/stage/load-state.js";
import type { Route } from "../../settings/map/table-map.js";
import type { SourceRow, SourceRows } from "../../sources/database/source-rows.js";
import type { Segment } from "../../sources/segments/segment.js";
import { BatchRows } from "./batch-rows.js";

/** What the initial loads of one command or worker share. */
export interface LoadRun {
  context: MergeContext;
  signal: AbortSignal;
  onCommit(manifest: Manifest): Promise<void>;
  /** Waits for any merge of the table that `onCommit` has left running. */
  settle?(table: TableName): Promise<void>;
}

/** A change, if any, and where the load stands once it is staged. */
export interface Step {
  place: string;
  change?: Change;
  /** The rows for which the change stands in. Either all changes of a sequence of steps have some, or none has. */
  segment?: Segment;
  state: LoadState;
}

/** A batch ends only between steps, so each is a small part of one. */
export const STEPS_PER_BATCH = 16;

/** The initial load of one table, which stages the rows of a database or an export. */
export class TableLoad<Rows extends SourceRows = SourceRows> {
  readonly target: TableName;
  /** The name under which its checkpoint is kept. */
  readonly name: string;
  readonly place: string;
  private shape: Shape;

  constructor(
    readonly run: LoadRun,
    readonly source: Rows,
    readonly route: Route,
    readonly keys: string[],
    /** The last checkpoint that was committed. */
    public state: LoadState,
  ) {
    this.target = route.target;
    this.name = loadNameOf(run.context.stage.known, route, source.table);
    this.place = `the snapshot of ${formatSourceTable(source.table)}`;
    const types = source.columns.flatMap(({ name, type }): [string, SourceType][] => (type ? [[name, type]] : []));
    // Beside declared keys, the source's own key shows whether later rows share them.
    this.shape = { keys: route.rule.keys && source.primaryKey.length > 0 ? source.primaryKey : keys, types };
  }

  /** A source that feeds several targets has a load for each. */
  readonly isFor = (target: TableName): boolean => target === this.target;

  get isExport(): boolean {
    return this.state.from !== "database";
  }

  get phase(): LoadPhase {
    return phaseOf(this.state);
  }

  get isReading(): boolean {
    return this.phase === "reading" || this.phase === "replacing";
  }

  get isNew(): boolean {
    return this.isReading && this.state.rows === 0;
  }

  /**
   * Places the rows that are read after this call returns: just after all that is staged, which they have seen.
   * They may have seen later changes too, but the fold applies those over them again, which does no harm.
   */
  async nextPlacement(): Promise<Placement> {
    if (this.isExport) return { kind: "before-all" };
    return this.run.context.stage.placementAfterAll(this.target);
  }

  /** Gives the changes that are made from now on other types than the source's own. */
  offerTypes(types: Shape["types"]): void {
    this.shape = { ...this.shape, types };
  }

  /** How many estimated bytes a segment of rows should have. */
  get segmentBytes(): number {
    return Math.ceil(this.run.context.settings.stage.maxBytes / STEPS_PER_BATCH);
  }

  /** The step that stages a segment of rows. The intake sees only their stand-in, which has the number of each column. */
  stepFor(segment: Segment, placement: Placement, state: LoadState, readAt?: number): Step {
    const { place } = segment;
    const change = this.insertOf({ place, values: this.source.columns.map((_, number) => number) }, placement);
    change.time &&= readAt ?? change.time;
    return { place, change, segment, state };
  }

  insertOf({ values }: SourceRow, placement: Placement): Change {
    const image = Object.fromEntries(this.source.columns.map(({ name }, at) => [name, values[at] ?? null]));
    return this.change("insert", image, placement);
  }

  change(operation: "insert" | "delete", image: Image, placement: Placement): Change {
    // A version of history that replaces another must begin where that one ends.
    const time = MODES[this.route.rule.mode].keepsVersions && !this.isExport ? Date.now() * 1000 : undefined;
    const change = { table: this.source.table, operation, snapshot: true, placement, time, shape: this.shape };
    return operation === "insert" ? { ...change, after: image } : { ...change, before: image };
  }

  /** A DDL that creates the table, even an empty one, with the source's key and types before the stream's are inferred. */
  announcement(): Change {
    // Debezium sends MySQL's TINYINT(1) as a boolean or as a number, and only a column that is known as one takes both.
    const isMysql = this.source.dialect === "mysql";
    const quote = isMysql ? (name: string): string => `\`${name.replaceAll("`", "``")}\`` : quoted;
    const columns = this.source.columns.map(
      ({ name, type, sqlType }) => `${quote(name)} ${isMysql && type ? sqlType : "unknown"}`,
    );
    const statement = `CREATE TABLE ${quote(this.source.table.name)} (${columns.join(", ")})`;
    return {
      table: this.source.table,
      operation: "ddl",
      // As Debezium's own, it would count as the stream's description, and the dictionary would never be read.
      ddl: { statement, dialect: isMysql ? "mysql" : "postgresql", fromDebezium: false },
      snapshot: true,
      placement: this.isExport ? { kind: "before-all" } : undefined,
      shape: this.shape,
    };
  }

  /** Stages steps until they end or the run is aborted. */
  async stage(steps: AsyncIterable<Step[]>): Promise<void> {
    const { context, signal, onCommit } = this.run;
    const { maxBytes } = context.settings.stage;
    let taken: LoadState | undefined;
    let rows = new BatchRows(this.source.columns, maxBytes);
    const { failure } = await runIntake<SourceRecord & Step>(
      context,
      {
        name: this.name,
        read: (checkpoint, stopping) => {
          this.refuseConcurrentLoad(checkpoint);
          return recordsOf(steps, this.isFor, stopping);
        },
        take({ state, segment }) {
          taken = state;
          if (segment) rows.add(segment);
        },
        isFull: () => rows.isFull,
        progress: () => taken && { checkpoint: taken, loadedRows: rows.weight > 0 ? () => rows.encode() : undefined },
        acknowledge: async () => {
          this.state = taken ?? this.state;
          taken = undefined;
          rows = new BatchRows(this.source.columns, maxBytes);
        },
      },
      { signal, onCommit },
    ).finally(() => this.run.settle?.(this.target));
    if (failure) throw failure;
  }

  private refuseConcurrentLoad(checkpoint: unknown): void {
    if (this.isNew && (this.phase === "replacing" || checkpoint === undefined)) return;
    if (JSON.stringify(checkpoint) === JSON.stringify(this.state)) return;
    const fix = "Nothing is lost or doubled. Run again when it has finished.";
    throw new StagemergeError("conflict", `Another process is loading ${this.target} too`, { fix });
  }
}

/** Stages the announcements of all tables in one batch, so that none waits for its table's turn to be read. */
export async function announce({ context, onCommit }: LoadRun, loads: TableLoad[]): Promise<void> {
  const records = loads.map((load) => ({
    place: load.place,
    text: "",
    changes: [load.announcement()],
    isFor: load.isFor,
  }));
  const source = {
    name: LOAD_SOURCE,
    async *read(): AsyncIterable<SourceRecord[]> {
      yield records;
    },
    take: (): void => {},
    progress: (): undefined => undefined,
  };
  const { failure } = await runIntake(context, source, { onCommit });
  if (failure) throw failure;
}

async function* recordsOf(
  steps: AsyncIterable<Step[]>,
  isFor: SourceRecord["isFor"],
  signal: AbortSignal,
): AsyncIterable<(SourceRecord & Step)[]> {
  try {
    for await (const group of steps) {
      yield group.map((step) => ({ ...step, text: "", changes: step.change ? [step.change] : [], isFor }));
      if (signal.aborted) return;
    }
  } catch (error) {
    if (!signal.aborted || (error as Error).name !== (signal.reason as Error).name) throw error;
  }
}
