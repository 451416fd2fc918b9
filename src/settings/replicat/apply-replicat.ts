import { basename, dirname, join, parse, resolve, win32 } from "node:path";
import { StagemergeError } from "../../model/errors.js";
import { partsOf } from "../../model/expression/expression.js";
import { commonPattern } from "../map/table-pattern.js";
import type { Settings, SettingsInput } from "../settings.js";
import { withCassandraHandlers } from "./cassandra-handler.js";
import { type Addition, mapRulesOf } from "./map-rules.js";
import type { Mapping } from "./map-statement.js";
import { ParameterFile } from "./parameter-file.js";
import { PropertiesFile } from "./properties-file.js";
import { bucketStageOf, rollIntervalOf } from "./stage-settings.js";

const OTHER_RANGES =
  "@RANGE takes other rows here than in a Replicat, whose hash is not published. To take all rows, remove the FILTER";

/** Adds the settings of a GoldenGate Replicat's parameter file. `written` are the user's own settings, which win. */
export async function applyReplicat(settings: Settings, written: unknown): Promise<Settings> {
  const own = written as SettingsInput;
  const path = settings.replicat as string;
  const file = await ParameterFile.read(settings.folder, path);
  if (own.truncates !== undefined) for (const { rule } of file.mappings) rule.truncates = settings.truncates;
  const group = file.group ?? parse(path).name;
  const properties = await readProperties(settings, file, group);
  const { stage, stageCompartment, notices } = stageOf(settings, own, file, group, properties);
  const handled = properties && withCassandraHandlers(properties, own.copies && settings.copies);
  return {
    ...settings,
    stage,
    stageCompartment,
    map: mapRulesOf(file, additionsOf(settings, own), settings),
    writtenMap: settings.map ?? [],
    ddl: own.ddl === undefined ? file.ddlRules : settings.ddl,
    copies: handled?.copies ?? settings.copies,
    notices: [...settings.notices, ...noticesOf(file, path), ...notices, ...(handled?.notices ?? [])],
  };
}

function additionsOf({ map = [] }: Settings, own: SettingsInput): Addition[] {
  const written = [own.map].flat() as Record<string, unknown>[];
  return map.map((rule, index) => ({
    ...Object.fromEntries(Object.entries(rule).filter(([name]) => written[index]?.[name] !== undefined)),
    source: rule.source,
  }));
}

async function readProperties(
  settings: Settings,
  file: ParameterFile,
  group: string,
): Promise<PropertiesFile | undefined> {
  const path = settings.replicat as string;
  // TARGETDB's path starts from GoldenGate's home, which is not known here.
  const names = file.properties ? [win32.basename(file.properties)] : [`${group}.properties`, `${group}.props`];
  const candidates = names.map((name) => join(dirname(path), name));
  const found = await Promise.all(candidates.map((name) => PropertiesFile.read(resolve(settings.folder, name), name)));
  return found.find((candidate) => candidate !== undefined);
}

function stageOf(
  settings: Settings,
  { stage: own, copies }: SettingsInput,
  file: ParameterFile,
  group: string,
  properties: PropertiesFile | undefined,
): Pick<Settings, "stage" | "stageCompartment" | "notices"> {
  // A trial on the embedded engine stays out of the Replicat's bucket.
  const wantsBucket = settings.engine?.url !== undefined && own?.url === undefined;

  const stage = { ...settings.stage };
  if (properties && own?.rollInterval === undefined)
    stage.rollInterval = rollIntervalOf(properties) ?? stage.rollInterval;
  const bucket = properties && wantsBucket ? bucketStageOf(properties, group) : undefined;
  if (bucket) return { stage: { ...stage, url: bucket.url }, stageCompartment: bucket.compartment, notices: [] };
  if (properties || !file.properties) return { stage, notices: [] };
  const missing = `${basename(settings.replicat as string)} names the properties file ${win32.basename(file.properties)}, which is not beside it`;
  if (wantsBucket) throw new StagemergeError("config", missing, { fix: "Copy it there, or set `stage.url`." });
  if (own?.rollInterval !== undefined && copies !== undefined) return { stage, notices: [] };
  return { stage, notices: [`${missing}, so neither its roll interval nor a Cassandra handler is taken`] };
}

/** All skipped parameters share one notice, since every run prints it. */
function noticesOf({ skipped, mappings, duplicates, exclusions }: ParameterFile, path: string): string[] {
  const excluded = mappings.filter(({ rule }) =>
    exclusions.some((exclusion) => commonPattern(rule.source, exclusion) === rule.source),
  );
  return [
    ...(skipped.size > 0 ? [`${path}: skipped, as not affecting data: ${[...skipped].join(", ")}`] : []),
    ...excluded.map(({ place, rule }) => `${place}: ${rule.source} is not taken, since a MAPEXCLUDE covers it`),
    ...duplicates.map(
      ({ place }) => `${place}: this MAP repeats an earlier one, and counts only after ALLOWDUPTARGETMAP`,
    ),
    ...mappings.filter(usesRange).map(({ place }) => `${place}: ${OTHER_RANGES}`),
  ];
}

function usesRange({ rule: { where } }: Mapping): boolean {
  return where !== undefined && partsOf(where).some((part) => part.kind === "call" && part.name === "@range");
}
