import { once } from "node:events";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { json } from "node:stream/consumers";
import { StagemergeError } from "../../model/errors.js";
import type { Finding } from "../../model/finding.js";
import type { Settings } from "../../settings/settings.js";
import { Connection } from "./connection.js";
import { type Endpoint, endpointOf, networkError, statusError, streamSettingsOf } from "./endpoint.js";

/** The sizes in bytes at which a stream truncates a LOB and a record. */
export interface SizeLimits {
  lob: number;
  record: number;
}

export const NO_LIMITS: SizeLimits = { lob: Number.POSITIVE_INFINITY, record: Number.POSITIVE_INFINITY };

const DEFAULT_LOB_LIMIT = 64_000;
const DEFAULT_RECORD_LIMIT = 1_048_576;

/** Options that must keep their defaults, and what any other value does. */
const REQUIRED: [option: string, value: string, harm: string][] = [
  ["omitNullColumnValues", "false", "a column that is set to NULL would keep its old value"],
  ["model", "op", "a key change would leave its old row behind"],
  ["flatten", "false", "the row images could not be read"],
  ["beforeImageName", "before", "the before image would not be found"],
  ["afterImageName", "after", "the after image would not be found"],
  ["qualifiedTable", "true", "records would not name their table"],
  ["opType", "true", "records would not name their operation"],
  ["opTs", "true", "a gap in the stream could not be told from a repeat"],
  ["pos", "true", "the stream could not be resumed"],
];

/** Checks for `doctor` that the stream can be read and that its settings do not damage data. It stages nothing. */
export async function checkDataStream(settings: Settings): Promise<Finding[]> {
  const check = "data stream";
  try {
    const endpoint = await endpointOf(settings);
    const connection = new Connection(endpoint, "now");
    const refusal = await connection.opened;
    connection.close();
    if (refusal) throw refusal;
    const { findings } = await inspectStream(endpoint, streamSettingsOf(settings).acceptCutLobs);
    return [{ check, status: "ok", message: `${endpoint.shown} accepts the connection` }, ...findings];
  } catch (error) {
    if (!(error instanceof StagemergeError)) throw error;
    return [{ check, status: "failed", message: error.message, fix: error.fix }];
  }
}

export async function inspectStream(
  endpoint: Endpoint,
  acceptCutLobs: boolean,
  signal?: AbortSignal,
): Promise<{ findings: Finding[]; limits: SizeLimits }> {
  const options = await readOptions(endpoint, signal);
  const lobLimit = Number(options?.get("maxLobSize")) || DEFAULT_LOB_LIMIT;
  const limits = { lob: lobLimit, record: Number(options?.get("maxRecordSize")) || DEFAULT_RECORD_LIMIT };
  if (!options) {
    const message = `The settings of ${endpoint.shown} cannot be read, so they are taken to be the defaults`;
    const fix = "Give the user the Operator role, or make sure by hand that omitNullColumnValues is false.";
    return { limits, findings: [finding("warning", message, fix)] };
  }
  const findings = harmsOf(options);
  if (findings.length === 0) findings.push(finding("ok", "NULLs are sent, and no change is skipped"));
  if (lobLimit <= DEFAULT_LOB_LIMIT) {
    const outcome = acceptCutLobs ? "are staged as they come" : "count as bad records";
    const message = `The stream cuts LOBs at ${lobLimit} bytes; values of that size ${outcome}`;
    findings.push(finding("warning", message, "If a table has longer LOBs, raise maxLobSize and maxRecordSize."));
  }
  return { limits, findings };
}

function harmsOf(options: Map<string, string>): Finding[] {
  const setTo = (option: string): string | undefined => options.get(option)?.toLowerCase();
  const harm = (status: Finding["status"], option: string, value: string, effect: string): Finding =>
    finding(status, `The stream has ${option} ${options.get(option)}: ${effect}`, `Set its ${option} to ${value}.`);
  const findings = REQUIRED.filter(([option, value]) => (setTo(option) ?? value) !== value).map((required) =>
    harm("failed", ...required),
  );
  for (const option of options.keys()) {
    const [, operation] = /^operationStrings\..*(insert|upsert|update|delete|truncate)/i.exec(option) ?? [];
    const usual = operation?.toLowerCase();
    if (usual && setTo(option) !== usual && setTo(option) !== usual[0])
      findings.push(harm("failed", option, usual.toUpperCase(), "that operation would not be recognised"));
  }
  if (setTo("qualityOfService") === "atmostonce")
    findings.push(harm("failed", "qualityOfService", "exactlyOnce", "it skips changes whose trail files are gone"));
  if (setTo("qualityOfService") === "atleastonce")
    findings.push(harm("warning", "qualityOfService", "exactlyOnce", "a change may come again at a new position"));
  return findings;
}

function finding(status: Finding["status"], message: string, fix?: string): Finding {
  return { check: "data stream settings", status, message, fix };
}

/** Undefined if the server does not show the stream's configuration to this user. */
async function readOptions(endpoint: Endpoint, signal?: AbortSignal): Promise<Map<string, string> | undefined> {
  const { url, request, timeout } = endpoint;
  const limit = AbortSignal.any([AbortSignal.timeout(timeout), ...(signal ? [signal] : [])]);
  const call = (url.protocol === "wss:" ? https : http).get(url.href.replace(/^ws/, "http"), {
    ...request,
    headers: { accept: "application/json" },
    agent: false,
    signal: limit,
  });
  try {
    const [response] = (await once(call, "response")) as [IncomingMessage];
    const { statusCode = 0 } = response;
    if (statusCode === 200) return new Map(leavesOf(await json(response)));
    const error = statusError(endpoint, statusCode);
    if (statusCode === 401 || error.kind === "transient") throw error;
    return undefined;
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error instanceof StagemergeError ? error : networkError(endpoint, error);
  } finally {
    call.destroy();
  }
}

/** Flattens the server's answer, because Oracle documents the options' names but not how they are nested. */
function leavesOf(value: unknown): [name: string, value: string][] {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return [];
  return Object.entries(value).flatMap(([name, member]): [string, string][] => {
    if (typeof member !== "object") return [[name, String(member)]];
    return leavesOf(member).map(([leaf, text]) => [name === "operationStrings" ? `${name}.${leaf}` : leaf, text]);
  });
}
