import type { Listener } from "../model/events.js";
import type { ReadingWatch } from "../model/reading-watch.js";
import type { StageView } from "../model/source.js";
import type { Route, TableMap } from "../settings/map/table-map.js";
import type { Settings } from "../settings/settings.js";

/** What a source is given when it is opened. */
export interface SourceContext {
  settings: Settings;
  map: TableMap;
  stage: StageView<Route, Settings>;
  listen: Listener;
  watch?: ReadingWatch | undefined;
}
