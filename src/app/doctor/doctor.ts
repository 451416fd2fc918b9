import { StagemergeError } from "../../model/errors.js";
import type { Finding } from "../../model/finding.js";
import { usesEngine } from "../../settings/engine-choice.js";
import { lakeFolder, localFolder } from "../../settings/local-path.js";
import type { Settings } from "../../settings/settings.js";
import { targetOf } from "../../targets/target.js";
import { withStageNamespace } from "../open-stage.js";
import { checkConnector } from "./check-connector.js";
import { checkLake } from "./check-lake.js";
import type { RedisUse } from "./check-redis.js";
import { CheckRunner, type Outcome } from "./check-runner.js";
import { checkSources } from "./check-sources.js";
import { checkStage } from "./check-stage.js";
import type { Report } from "./report.js";

interface DoctorOptions {
  /** The time limit of each check. Two minutes by default. */
  timeoutMs?: number;
  /** Configurations of Debezium or of a Replicat: files, or URLs of Kafka Connect. */
  connectors?: string[];
  /** Of the checks that make tables on a cluster, only these and those that they need. All by default. */
  tableChecks?: string[];
  /** Called with each finding as soon as it is made. */
  onFinding?: (finding: Finding) => void;
  /** Is filled with the versions and the results. */
  report?: Report;
  /** Ends the checks early, once the probes that exist have been removed. */
  signal?: AbortSignal;
}

/** Tries everything that a worker would use. A check is skipped if it needs another that failed. */
export async function diagnose(
  readSettings: () => Promise<Settings> | Settings,
  { timeoutMs = 120_000, connectors = [], tableChecks, onFinding = () => {}, report, signal }: DoctorOptions = {},
): Promise<Finding[]> {
  const runner = new CheckRunner(timeoutMs, onFinding, report, signal);
  let settings: Settings | undefined;
  const areValid = await runner.check("settings", "docs/reference/settings.md lists the settings.", async () => {
    settings = await withStageNamespace(await readSettings());
    runner.report.addSettings(settings);
    return verdictOn(settings);
  });
  if (settings && areValid) await checkParts(runner, settings, tableChecks);
  for (const place of connectors) if (!signal?.aborted) await checkConnector(runner, place);
  return runner.findings;
}

function verdictOn(settings: Settings): Outcome {
  const { stage, notices } = settings;
  // It refuses a URL of an unknown kind, which would otherwise fail several checks.
  lakeFolder(settings);
  const needsBucket = usesEngine(settings, "spark") && targetOf(settings, "spark").needsBucket;
  if (needsBucket && localFolder(stage.url, settings) !== undefined) {
    throw new StagemergeError("config", "An AIDP cluster cannot read a stage on this machine's disk", {
      fix: "Set `stage.url` to oci://bucket@namespace/prefix.",
    });
  }
  if (notices.length === 0) return "They are valid";
  return { status: "warning", message: notices.join("\n"), fix: "See that you need none of what is skipped." };
}

async function checkParts(runner: CheckRunner, settings: Settings, tableChecks?: string[]): Promise<void> {
  const place = await checkStage(runner, settings);
  if (usesEngine(settings, "embedded")) await checkLake(runner, settings);
  const url = settings.engine?.url;
  if (url)
    await (await import("./cluster/check-cluster.js")).checkCluster(runner, settings, url, place?.store, tableChecks);
  await place?.tidy();
  if (runner.signal?.aborted) return;
  for (const use of redisUses(settings)) await (await import("./check-redis.js")).checkRedis(runner, use);
  await checkSources(runner, settings);
  if (settings.copies.length > 0)
    await (await import("./check-copies.js")).checkCopies(runner, settings, place !== undefined);
}

function redisUses({ queue, source }: Settings): RedisUse[] {
  const recordsUrl = source.queue && (source.queue.url ?? queue?.url);
  const uses: RedisUse[] = [];
  if (queue) uses.push({ setting: "queue.url", url: queue.url, holdsRecords: queue.url === recordsUrl });
  if (recordsUrl && recordsUrl !== queue?.url)
    uses.push({ setting: "source.queue.url", url: recordsUrl, holdsRecords: true });
  return uses;
}
