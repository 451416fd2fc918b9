import type { Finding } from "../../model/finding.js";
import {
  CONNECTOR_CLASSES,
  type ConnectorName,
  isUnsafe,
  type Properties,
  safeEntries,
  safeSettingsFor,
} from "../producer/debezium-settings.js";

/** Undefined if the properties are not those of a connector whose records stagemerge reads. */
export function checkDebezium(properties: Properties): Omit<Finding, "check">[] | undefined {
  const given = properties["connector.class"]?.split(".").at(-1);
  const [connector] = Object.entries(CONNECTOR_CLASSES).find(([, name]) => name.endsWith(`.${given}`)) ?? [];
  if (!connector) return undefined;
  const unsafe = safeSettingsFor(connector as ConnectorName, properties).flatMap((setting) => {
    const { name, byDefault, harm, isMinor } = setting;
    const value = properties[name]?.toLowerCase() ?? byDefault;
    if (!isUnsafe(setting, value)) return [];
    const message = `${name} is ${properties[name] ?? `not set, and so ${byDefault}`}: ${harm}`;
    const fix = `Set ${safeEntries(setting)
      .map((entry) => entry.join("="))
      .join(" and ")}.`;
    return { status: isMinor ? ("warning" as const) : ("failed" as const), message, fix };
  });
  const filtered = Object.keys(properties).filter((name) =>
    /^(snapshot\.select\.statement\.overrides$|column\.truncate\.)/.test(name),
  );
  return [...unsafe, ...filtered.map(filterWarning)];
}

function filterWarning(name: string): Omit<Finding, "check"> {
  return name.startsWith("snapshot.")
    ? {
        status: "warning",
        message: `${name} filters snapshots, and a second one would remove the rows that it leaves out`,
        fix: "Set `truncates: ignore` for those tables.",
      }
    : {
        status: "warning",
        message: `${name} cuts the values of those columns`,
        fix: "Remove it, unless you want that.",
      };
}
