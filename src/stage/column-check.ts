import { type Change, parsedImage } from "../core/change.js";
import type { Listener } from "../core/events.js";
import { refuseMisspelledExclusion, strayColumns } from "../map/stray-columns.js";
import type { Route } from "../map/table-map.js";

/** Compares the column names in the settings with those that records have, before any value is staged. */
export class ColumnCheck {
  private readonly told = new Set<Route>();
  /** The columns that have been compared with `excludeColumns`. */
  private readonly checked = new Map<Route, Set<string>>();

  constructor(private readonly listen: Listener) {}

  /** Throws at a misspelled exclusion. `isNew`: no whole row of the table has been staged. */
  check(change: Change, route: Route, isNew: () => boolean): void {
    const { operation, before, after, snapshot, position } = change;
    // A snapshot of ours has left out the excluded columns, and has been checked.
    if (snapshot && !position) return;
    // Debezium's updates have every column too.
    const isWhole =
      operation === "insert" || (operation === "update" && (change.untypedFrom ?? change.shape?.types) !== undefined);
    const isFirstWhole = isWhole && !this.told.has(route);
    if (!isFirstWhole && route.rule.excludeColumns.length === 0) return;

    // The images are kept as parsed, since excluding a column needs them so too.
    const images = { before: before && parsedImage(before), after: after && parsedImage(after) };
    Object.assign(change, images);
    const columns = Object.values(images).flatMap((image) => Object.keys(image ?? {}));
    const checked = this.checked.get(route) ?? new Set();
    if (!isFirstWhole && columns.every((column) => checked.has(column))) return;
    refuseMisspelledExclusion(route, isWhole ? columns : [...checked, ...columns], { isWhole, isNew: isNew() });
    this.checked.set(route, new Set([...checked, ...columns]));
    if (!isFirstWhole) return;
    this.told.add(route);
    for (const message of strayColumns(route, columns)) this.listen({ type: "notice", message });
  }
}
