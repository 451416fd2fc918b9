import { describePart, type Health, type Level, type PartHealth, partsOf } from "./health.js";

export interface Headline {
  level: Level;
  /** A few words, such as "The Kafka source is down", "2 tables held" or "All merged". */
  text: string;
  /** The services that are not well, each with its cause and fix, worst first. */
  troubles: PartHealth[];
  /** The services whose outage has ended lately, each with its `lastOutage`. */
  recovered: PartHealth[];
}

/** For so long the end of an outage is news. */
const NEWS_MS = 3_600_000;

/** Sums up a pipeline. An outage comes before the tables, since it is often the cause of their state. */
export function headline(health: Health, now = Date.now()): Headline {
  const { services, tables } = health;
  const [down, warnings] = [withLevel(services, "down"), withLevel(services, "warning")];
  const recovered = services.filter(
    ({ level, lastOutage }) => level === "ok" && lastOutage && now - Date.parse(lastOutage.to) < NEWS_MS,
  );
  const parts = partsOf(health);
  const inState = (state: string): number =>
    parts.filter((part) => part.kind === "table" && part.state === state).length;
  const ofTables = (state: string, shown = state): string => count(inState(state), "table", "tables", shown);
  const failing = parts.filter(({ kind, cause }) => kind === "copy" && cause).length;
  const drifted = inState("drifted") > 0 ? `, ${inState("drifted")} drifted` : "";
  const candidates: [Level, string][] = [
    ["down", describeAll(down)],
    ["down", ofTables("held") && ofTables("held") + drifted],
    ["down", count(failing, "copy", "copies", "failing")],
    ["warning", ofTables("drifted") || ofTables("untrusted") || ofTables("paused")],
    ["warning", describeAll(warnings)],
    [
      "busy",
      (withLevel(services, "busy").length > 0 ? "Starting" : "") ||
        ofTables("behind") ||
        ofTables("snapshot", "not live"),
    ],
  ];
  const [level, text] = candidates.find(([, text]) => text) ?? [
    "ok",
    tables.length > 0 ? "All merged" : "Waiting for changes",
  ];
  return { level, text, troubles: [...down, ...warnings], recovered };
}

function withLevel(parts: PartHealth[], level: Level): PartHealth[] {
  return parts.filter((part) => part.level === level);
}

function describeAll(parts: PartHealth[]): string {
  return [...new Set(parts.map(describePart))].join(". ");
}

function count(number: number, one: string, many: string, state: string): string {
  return number === 0 ? "" : `${number} ${number === 1 ? one : many} ${state}`;
}
