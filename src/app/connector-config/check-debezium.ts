import type { Finding } from "../../model/finding.js";
import {
  CONNECTOR_CLASSES,
  type ConnectorName,
  isUnsafe,
  type Properties,
  safeSettingsFor,
} from "./debezium-settings.js";

const FILTERS: [setting: RegExp, harm: string, fix: string][] = [
  [
    /^snapshot\.select\.statement\.overrides$/,
    "filters snapshots, and a second one would remove the rows that it leaves out",
    "Set `truncates: ignore` for those tables.",
  ],
  [/^column\.truncate\./, "truncates the values of those columns", "Remove it, unless you want that."],
];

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
    const fix = setting.safe === "" ? `Remove ${name}.` : `Set ${name}=${setting.safe}.`;
    return { status: isMinor ? ("warning" as const) : ("failed" as const), message, fix };
  });
  const filters = Object.keys(properties).flatMap((name) => {
    const [, harm, fix] = FILTERS.find(([pattern]) => pattern.test(name)) ?? [];
    return harm ? { status: "warning" as const, message: `${name} ${harm}`, fix } : [];
  });
  return [...unsafe, ...filters];
}
