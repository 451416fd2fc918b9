import type { EngineName } from "../model/engines.js";
import type { Settings } from "./settings.js";

/** The engine of the tables whose `map` entry chooses none. */
export function usualEngine({ engine }: Settings): EngineName {
  return engine?.default ?? (engine?.url ? "spark" : "embedded");
}

/** Whether the settings give this engine to any table. */
export function usesEngine(settings: Settings, name: EngineName): boolean {
  return usualEngine(settings) === name || (settings.map ?? []).some(({ skip, engine }) => !skip && engine === name);
}
