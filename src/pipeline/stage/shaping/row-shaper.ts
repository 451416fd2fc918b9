import { type Change, type Image, parsedImage } from "../../../model/change.js";
import { StagemergeError } from "../../../model/errors.js";
import { MODES } from "../../../model/modes.js";
import { expressionsOf } from "../../../settings/map/shaping.js";
import { hasName } from "../../../settings/map/source-columns.js";
import type { Route } from "../../../settings/map/table-map.js";
import type { MergeContext } from "../../commit/merge-context.js";
import { sourceStateOf } from "../checks/claim-shard.js";
import type { OpenBatch } from "../open-batch.js";
import { type RoutedChange, routeRowChange } from "../routed-change.js";
import { checkInputs } from "./check-inputs.js";
import type { ImageShaper } from "./image-shaper.js";
import { KeyMoves } from "./key-moves.js";
import { checkKeys, openShaper } from "./open-shaper.js";
import { PresentRows } from "./present-rows.js";
import { type Decision, RowFilter } from "./row-filter.js";
import type { SentRow } from "./sent-row.js";
import { isIgnored, readRow, routeShaped } from "./staged-form.js";
import type { StateOf } from "./value-decoder.js";

/** The intake that a shaper serves. */
export interface Intake {
  context: MergeContext;
  batch(): OpenBatch;
  roll(): Promise<void>;
}

/** Where a record stands, and the columns that its table was known to have before it. */
export interface Arrival {
  place: string;
  nearby(): Change[];
  known: string[] | undefined;
}

/** Undefined for a change that is left out. */
type Outcome = RoutedChange | undefined;

/** Takes one route's records through `operations`, `where`, `addColumns` and `maskColumns`. */
export class RowShaper {
  private readonly shaper: ImageShaper;
  private present: PresentRows | undefined;
  /** The table's key, for records that do not name it. */
  private tableKeys: string[] | undefined;
  private checkedKeys: string[] | undefined;
  /** The table has had more than the first rows of a snapshot. */
  private hasBegun: boolean;
  /** Set for a table with a key and a filter. */
  private moves: KeyMoves | undefined;

  constructor(
    private readonly route: Route,
    private readonly intake: Intake,
  ) {
    this.shaper = openShaper(intake.context, route, this.stateOf);
    this.hasBegun = intake.batch().base.heads[route.target] !== undefined;
  }

  /** Gives a promise only where the table must be read. */
  shape(change: Change, arrival: Arrival): Outcome | Promise<Outcome> {
    const { rule } = this.route;
    const keys = rule.keys ?? change.shape?.keys ?? this.tableKeys;
    if (keys && keys !== this.checkedKeys && MODES[rule.mode].keyed) checkKeys(this.intake.context, this.route, keys);
    this.checkedKeys = keys;
    const { placement, snapshot, position } = change;
    if (placement?.kind === "as-before") return this.released(change, arrival.place);
    // An initial load reads rows that are shaped already.
    if (placement && snapshot && !position) return this.loaded(change, arrival.place);
    if (isIgnored(this.route, change)) return undefined;
    if (!keys && MODES[rule.mode].keyed) return this.learnKeys(change).then(() => this.shape(change, arrival));

    this.hasBegun ||= !snapshot;
    const [sent, around] = readRow(this.route, change, keys ?? []);
    checkInputs(this.route, sent, arrival.known, arrival.nearby);
    if (around.hasKey && rule.where) {
      this.moves ??= new KeyMoves(this.stateOf(change)?.movedIn);
      around.mayReplaceRow = snapshot && this.hasBegun;
      around.followsMove = this.moves.followsMove(sent);
      around.followsLeftOutHalf = this.moves.followsLeftOutHalf(sent);
    }
    const decision = new RowFilter(this.shaper, sent, around).decide();
    if (decision !== "needs the table") return this.settle(sent, decision, arrival);
    return this.lookUp(sent, keys ?? [], arrival).then((found) =>
      this.settle(sent, new RowFilter(this.shaper, sent, { ...around, found }).decide(), arrival),
    );
  }

  private readonly stateOf: StateOf = (change) =>
    sourceStateOf(this.intake.batch().tables.headOf(this.route.target), change, this.route);

  private loaded(change: Change, place: string): RoutedChange {
    const encodings = this.shaper.decoder.afterLoaded(change);
    return { ...routeRowChange(change, place, this.route), headUpdate: encodings && { encodings } };
  }

  private released(change: Change, place: string): RoutedChange {
    const [before, after] = [change.before, change.after].map(
      (image) => image && this.shaper.remasked(parsedImage(image)),
    );
    return routeRowChange({ ...change, before, after }, place, this.route);
  }

  private settle(sent: SentRow, decision: Decision, { place, known }: Arrival): Outcome {
    const { change } = sent;
    const shaped = typeof decision === "string" ? undefined : decision;
    this.moves?.see(sent, shaped);
    if (shaped) {
      const routed = routeShaped(this.shaper, change, shaped, place);
      const encodings = this.shaper.decoder.afterSent(sent.row, change);
      const movedIn = this.moves?.latest;
      if (encodings) routed.headUpdate = { encodings };
      if (movedIn && movedIn !== this.stateOf(change)?.movedIn) routed.headUpdate = { ...routed.headUpdate, movedIn };
      return routed;
    }

    // A snapshot needs its first and last row. The fold needs all columns, to tell whether a row that enters is whole.
    const { beginsTable, endsTable, endsSnapshot } = change.initialSnapshot ?? {};
    const names = Object.keys(sent.row);
    if (!beginsTable && !endsTable && !endsSnapshot && names.every((name) => hasName(known, name))) return undefined;
    const own = names.filter((name) => !this.route.columns.expressionOf(name));
    const after = Object.fromEntries(
      [...own, ...this.shaper.computed.map(([name]) => name)].map((name) => [name, null]),
    );
    return routeShaped(
      this.shaper,
      { ...change, splitsKeyChanges: false },
      { operation: "insert", after, proviso: "blank" },
      place,
    );
  }

  private async learnKeys(change: Change): Promise<void> {
    this.tableKeys = (await this.presentRows(change)).keys;
  }

  private async lookUp(sent: SentRow, keys: string[], arrival: Arrival): Promise<Image | null> {
    const { change } = sent;
    const probe = (one: Change): RoutedChange =>
      routeShaped(
        this.shaper,
        one,
        new RowFilter(this.shaper, ...readRow(this.route, one, keys)).removal(),
        arrival.place,
      );
    const upcoming = (): RoutedChange[] =>
      arrival.nearby().flatMap((other) => {
        try {
          return other.operation === change.operation && other.table === change.table ? probe(other) : [];
        } catch (error) {
          // A later record's fault is met when its turn comes.
          if (error instanceof StagemergeError) return [];
          throw error;
        }
      });
    const lacking = expressionsOf(this.route.rule).flatMap((expression) => sent.lacks(expression));
    return (await this.presentRows(change)).find(probe(change), lacking, upcoming);
  }

  private async presentRows({ table }: Change): Promise<PresentRows> {
    const { intake, route } = this;
    const { head, summarizer } = intake.batch().tables.open(route.target, table);
    const { ddl = 0, truncate = 0 } = summarizer?.result().counts ?? {};
    const hasNewShard = head.shards?.length !== intake.batch().base.heads[route.target]?.shards?.length;
    if (ddl + truncate > 0 || hasNewShard) await intake.roll();
    const batch = intake.batch();
    if (this.present?.batch !== batch) this.present = await PresentRows.open(this.intake.context, route, table, batch);
    return this.present;
  }
}
