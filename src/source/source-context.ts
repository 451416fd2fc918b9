import type { Settings } from "../config/settings.js";
import type { Listener } from "../core/events.js";
import type { Route, TableMap } from "../map/table-map.js";
import type { StageView } from "./source.js";

/** What a source is given when it is opened. */
export interface SourceContext {
  settings: Settings;
  map: TableMap;
  stage: StageView<Route>;
  listen: Listener;
}
