import type { Finding } from "../../model/finding.js";
import {
  CONNECTOR_CLASSES,
  type ConnectorName,
  isUnsafe,
  type Properties,
  safeEntries,
  safeSettingsFor,
} from "../producer/debezium-settings.js";

/** Checks a Debezium connector's settings. Undefined if they are not those of a connector that stagemerge reads. */
export function checkDebezium(properties: Properties): Omit<Finding, "check">[] | undefined {
  const given = properties["connector.class"]?.split(".").at(-1);
  const [connector] = Object.entries(CONNECTOR_CLASSES).find(([, name]) => name.endsWith(`.${given}`)) ?? [];
  if (!connector) return undefined;
  const unsafe = safeSettingsFor(connector as ConnectorName, properties).flatMap((setting) => {
    const { name, byDefault, harm, isMinor } = setting;
    const value = properties[name]?.toLowerCase() ?? byDefault;
    if (!isUnsafe(setting, value)) return [];
    const message = `${name} is ${properties[name] ?? `not set, and so ${byDefault}`}: ${harm}`;
    const assignments = safeEntries(setting).map((entry) => entry.join("="));
    const fix = `Set ${assignments.join(" and ")}.`;
    return { status: isMinor ? ("warning" as const) : ("failed" as const), message, fix };
  });
  const filtered = Object.keys(properties).filter((name) =>
    /^(snapshot\.select\.statement\.overrides$|column\.truncate\.)/.test(name),
  );
  return [...unsafe, ...filtered.map(filterWarning)];
}

function filterWarning(name: string): Omit<Finding, "check"> {
  if (!name.startsWith("snapshot."))
    return {
      status: "warning",
      message: `${name} truncates the values of those columns`,
      fix: "Remove it, unless you want that.",
    };
  const message = `${name} filters snapshots, and a second one would remove the rows that it leaves out`;
  return { status: "warning", message, fix: "Set `truncates: ignore` for those tables." };
}
