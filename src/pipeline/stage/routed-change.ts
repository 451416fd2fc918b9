import type { Change } from "../../model/change.js";
import type { TableHead } from "../../model/manifest.js";
import type { Position } from "../../model/position.js";
import type { StagedChange } from "../../model/staged-change.js";
import type { SourceTable } from "../../model/table-name.js";
import type { Route } from "../../settings/map/table-map.js";

/** A mapped change on its way into a batch, which numbers it and gives it its rank. */
export interface RoutedChange extends StagedChange, Pick<Change, "placement" | "initialSnapshot" | "laterTime"> {
  route: Route;
  source: SourceTable;
  sourcePosition: Position | undefined;
  /** It was made for a snapshot that is whole, and no source sent it. */
  isSweep?: boolean;
  /** What a DDL tells of its table. */
  tells?: Pick<TableHead, "dropped" | "described">;
}

/** One whose position has an order. */
export type PositionedChange = RoutedChange & { sourcePosition: Position & { order: string } };
