import { MODES } from "../../model/modes.js";
import type { SourceTable } from "../../model/table-name.js";
import type { IntakeContext } from "../../pipeline/stage/intake.js";
import { isFilled, isFilledByMigration, loadNamed, loadNameOf, phaseOf } from "../../pipeline/stage/load-state.js";
import { CaptureSource } from "../../sources/capture/capture-source.js";
import { requireDatabase } from "../../sources/database/source-database.js";
import type { SourceContext } from "../../sources/source-context.js";

/** Opens the source, and tells it what the stage knows of its tables' initial loads. */
export function openCapture(context: IntakeContext & SourceContext): Promise<CaptureSource> {
  const { stage, map, settings } = context;
  const database = requireDatabase(settings);
  const targetsOf = (table: SourceTable) =>
    map.routes(table).map((route) => ({
      head: stage.known.heads[route.target],
      isCombined: route.rule.combine,
      needsLoad: database.initialLoad && !isFilledByMigration(stage.known, route.target),
      load: loadNamed(stage.known, loadNameOf(stage.known, route, table)),
    }));
  return CaptureSource.open(context, database, {
    isMapped: (table) => map.routes(table).length > 0,
    kept(table) {
      const rules = map.routes(table).map(({ rule }) => rule);
      if (rules.every(({ mode, combine }) => MODES[mode].removesDeleted && !combine)) return "rows";
      return rules.some(({ mode }) => MODES[mode].keyed) ? "both" : "changes";
    },
    mayHaveGap: (table) =>
      targetsOf(table).some(({ head, isCombined, load }) =>
        load ? !(load.mayHaveGap && database.initialLoad) : head !== undefined && !isCombined,
      ),
    isLoading: (table) => targetsOf(table).some(({ load, needsLoad }) => (load ? !isFilled(phaseOf(load)) : needsLoad)),
  });
}
