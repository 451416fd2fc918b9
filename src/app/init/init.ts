import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { dirname, join, relative, resolve } from "node:path";
import querystring from "node:querystring";
import { parse } from "yaml";
import type { Trouble } from "../../model/capture.js";
import { isKind, messageOf, StagemergeError } from "../../model/errors.js";
import { type DatabaseSettings, databaseSettings } from "../../settings/database-settings.js";
import { parseDatabaseUrl } from "../../settings/database-url.js";
import { checkSettings, loadSettings } from "../../settings/load-settings.js";
import { TableMap } from "../../settings/map/table-map.js";
import type { Settings } from "../../settings/settings.js";
import { obstaclesToSlot } from "../../sources/capture/slot.js";
import { kindOf } from "../../sources/database/dictionary.js";
import type { ConnectorName } from "../connector-config/debezium-settings.js";
import { openStage, withEngines } from "../open-stage.js";
import { connectorFile, topicsOf } from "./connector-file.js";
import { type Inputs, sortInputs, tablesIn } from "./inputs.js";
import { previewTargets, type TargetPreview } from "./preview.js";
import type { SeenTable } from "./sample.js";
import { PASSWORD_VARIABLE, settingsText } from "./settings-text.js";

/** What the three kinds of database say of a wrong or missing password. */
const REFUSED_LOGIN = /\bpassword\b|ORA-01017/i;

interface InitOptions {
  /** Files of change records, a `.prm` file, a `.csv` export of the dictionary, a database URL. */
  inputs: string[];
  /** The settings file; by default `stagemerge.yaml` in the working folder. */
  config?: string;
  /** The Debezium connector to write a configuration for; by default that of the database, if no Replicat is given. */
  debezium?: ConnectorName;
}

interface InitResult {
  file: string;
  tables: number;
  /** Where the connector's configuration was written. */
  connectorFile?: string;
  /** The settings follow the database by `source.database.capture`. */
  captures: boolean;
  /** What keeps a PostgreSQL database from being captured. */
  obstacles: Trouble[];
  /** What keeps single tables of it from being captured, or from being captured in full. */
  tableTroubles: Trouble[];
}

type CaptureTroubles = Pick<InitResult, "obstacles" | "tableTroubles">;

/** Writes a commented settings file. It never overwrites a file. */
export async function init({ inputs, config, debezium }: InitOptions): Promise<InitResult> {
  const file = settingsFile(config);
  if (existsSync(file)) {
    throw new StagemergeError("config", `${file} exists already`, {
      fix: "Name another file with --config, or check this one with --dry-run.",
    });
  }
  const sorted = sortInputs(inputs);
  const { text, tables, connector, ...capture } = await propose(sorted, dirname(resolve(file)), debezium);
  await writeNew(file, text);
  const result = { file, tables: tables.length, ...capture };

  const path = join(dirname(file), "debezium.json");
  if (!connector || existsSync(path)) return result;
  const sourceTables = tables.map(({ table }) => table);
  await writeNew(path, connectorFile(connector, urlIn(sorted), sourceTables));
  return { ...result, connectorFile: path };
}

function urlIn({ database }: Inputs): URL | undefined {
  return database === undefined ? undefined : parseDatabaseUrl(database);
}

function connectorFor({ protocol }: URL): ConnectorName {
  return protocol === "mariadb:" ? "mariadb" : kindOf(protocol);
}

async function writeNew(file: string, text: string): Promise<void> {
  await writeFile(file, text, { flag: "wx" }).catch((cause: unknown) => {
    throw new StagemergeError("config", `Cannot write ${file}: ${messageOf(cause)}`, {
      fix: "Check its folder.",
      cause,
    });
  });
}

/** What the first merge would do to each target: under the settings file if there is one, else under what `init` would write. */
export async function previewInit({ inputs, config }: InitOptions): Promise<TargetPreview[]> {
  const { settings, tables } = await settingsAndTables(sortInputs(inputs), settingsFile(config));
  const context = withEngines(await openStage(settings));
  const previews = await previewTargets(context, tables).finally(() => context.engine.close());
  if (previews.length > 0) return previews;
  throw new StagemergeError("config", "No mapped table is known", {
    fix: "Give a file of records, an export of the dictionary or a database URL, and check `map`.",
  });
}

function settingsFile(config: string | undefined): string {
  return (
    config ?? (existsSync("stagemerge.yml") && !existsSync("stagemerge.yaml") ? "stagemerge.yml" : "stagemerge.yaml")
  );
}

async function settingsAndTables(inputs: Inputs, file: string): Promise<{ settings: Settings; tables: SeenTable[] }> {
  if (existsSync(file)) {
    const settings = await loadSettings(file);
    const hasOwnTables = inputs.samples.length + inputs.dictionaries.length > 0;
    const database = loginOf(inputs) ?? (hasOwnTables ? undefined : settings.source.database);
    return { settings, tables: await tablesIn(inputs, database) };
  }
  const folder = dirname(resolve(file));
  const { text, tables } = await propose(inputs, folder);
  const written = parse(text, { reviver: (_, value) => value ?? undefined }) ?? {};
  return { settings: await checkSettings(written, folder), tables };
}

async function propose(
  inputs: Inputs,
  folder: string,
  debezium?: ConnectorName,
): Promise<CaptureTroubles & { text: string; tables: SeenTable[]; captures: boolean; connector?: ConnectorName }> {
  const replicat = inputs.replicat && relative(folder, inputs.replicat);
  const map = new TableMap(await checkSettings({ replicat }, folder));
  const login = loginOf(inputs);
  // Records, a Replicat and a connector each show that the changes are to come in another way.
  const wantsCapture = login?.url.startsWith("postgres") && !debezium && !replicat && inputs.samples.length === 0;
  const troubles = login && wantsCapture ? await captureTroubles(login).catch(askForPassword) : NO_TROUBLES;
  const captures = wantsCapture === true && troubles.obstacles.length === 0;
  const found = await tablesIn(inputs, login && { ...login, capture: captures }).catch(askForPassword);
  const tables = found.flatMap((described) => {
    const rule = map.route(described.table)?.rule;
    return rule ? [{ ...described, rule }] : [];
  });
  const database = login && { url: login.url, hasPassword: login.password !== undefined, captures };
  const url = urlIn(inputs);
  const connector = debezium ?? (url && !replicat && !captures ? connectorFor(url) : undefined);
  const text = settingsText({ replicat, database, tables, topics: connector && topicsOf(connector, url) });
  return { text, tables, captures, connector, ...troubles };
}

const NO_TROUBLES: CaptureTroubles = { obstacles: [], tableTroubles: [] };

async function captureTroubles(login: DatabaseSettings): Promise<CaptureTroubles> {
  const { CaptureDatabase } = await import("../../sources/capture/database.js");
  const { notOwned, troubleWith } = await import("../../sources/capture/publications.js");
  return CaptureDatabase.use(login, async (database) => ({
    obstacles: obstaclesToSlot(await database.server(), undefined),
    tableTroubles: (await database.tables()).flatMap((table) =>
      table.isOwned ? (troubleWith(table) ?? []) : notOwned(table),
    ),
  }));
}

/** The usual fix for a refused login points at the settings, of which there are none yet. */
function askForPassword(error: unknown): never {
  if (!isKind(error, "config") || !REFUSED_LOGIN.test(messageOf(error.cause ?? ""))) throw error;
  const fix = `Check the user's name in the URL, and put the password in the variable ${PASSWORD_VARIABLE}.`;
  throw new StagemergeError("config", error.message, { fix, cause: error });
}

/** The database's settings. The password is taken out of the URL, since the URL is written to the settings file. */
function loginOf({ database }: Inputs): DatabaseSettings | undefined {
  if (database === undefined) return undefined;
  const url = parseDatabaseUrl(database);
  const password =
    querystring.unescape(url.password) || url.searchParams.get("password") || process.env[PASSWORD_VARIABLE];
  url.password = "";
  if (url.searchParams.has("password")) url.searchParams.delete("password");
  return databaseSettings.parse({ url: url.href, password: password || undefined });
}
