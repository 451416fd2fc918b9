import type { Change } from "../../model/change.js";
import type { TableHead } from "../../model/manifest.js";
import type { Position } from "../../model/position.js";
import { LOWEST_RANK } from "../../model/rank.js";
import type { Proviso, StagedChange } from "../../model/staged-change.js";
import type { SourceTable } from "../../model/table-name.js";
import type { Route } from "../../settings/map/table-map.js";

/** A mapped change on its way into a batch, which numbers it and gives it its rank. */
export interface RoutedChange
  extends StagedChange,
    Pick<Change, "placement" | "initialSnapshot" | "laterTime" | "stepsBack"> {
  route: Route;
  source: SourceTable;
  sourcePosition: Position | undefined;
  /** No source sent this truncate: it removes the rows that a complete snapshot lacks. */
  isSweep?: boolean;
  /** The change has its rank already, as it belongs to a migration. A `late` one is the copy of a change in this batch. */
  migrated?: "in turn" | "late";
  /** What a DDL or a shaped row changes in its table's head. */
  headUpdate?: Pick<TableHead, "dropped" | "described" | "encodings" | "movedIn">;
}

/** A change whose position can be compared with others. */
export type PositionedChange = RoutedChange & { sourcePosition: Position & { order: string } };

/** Gives a change its target, and leaves out or renames its columns as the map says. It has no rank yet. */
export function routeRowChange(change: Change, place: string, route: Route, proviso?: Proviso): RoutedChange {
  const { position } = change;
  const { columns } = route;
  return {
    route,
    source: change.table,
    sourcePosition: position,
    placement: change.placement,
    initialSnapshot: change.initialSnapshot,
    laterTime: change.laterTime,
    stepsBack: change.stepsBack,
    batch: 0,
    index: 0,
    rank: LOWEST_RANK,
    unranked: true,
    operation: change.operation,
    position: position?.text,
    ordinal: undefined,
    unique: position?.unique === true,
    continues: false,
    sentAt: change.sentAt,
    rewoundAt: undefined,
    opaque: position !== undefined && position.order === undefined,
    snapshot: change.snapshot === true,
    half: change.splitsKeyChanges === true && position !== undefined,
    proviso,
    time: change.time,
    xid: change.xid,
    commitNumber: change.commitNumber,
    place,
    before: change.before && columns.imageText(change.before),
    after: change.after && columns.imageText(change.after),
    shape: change.shape && columns.shape(change.shape),
    ddl: undefined,
  };
}
