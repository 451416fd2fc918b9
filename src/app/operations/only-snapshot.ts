// An initial load fills a table once. Only a stream keeps it current, and a table that none feeds must not look like a
// quiet one. The stage and the settings are all the evidence there is: where they leave a doubt, the table counts as fed.

import { withFix } from "../../model/errors.js";
import type { Manifest, TableHead } from "../../model/manifest.js";
import { sourcesOf } from "../../model/shards.js";
import type { TableName } from "../../model/table-name.js";
import {
  configuredStreams,
  isFilled,
  LOAD_SOURCE,
  type LoadState,
  loadSourceName,
  loadStateOf,
  phaseOf,
} from "../../pipeline/stage/load-state.js";
import type { Settings } from "../../settings/settings.js";
import { unreadTopic } from "../../sources/kafka/topic-names.js";

/** Says that a table has an initial load, and that no stream brings its changes. */
export interface OnlySnapshot {
  /** The table has all that its source had at this time. Null for an export, and for a load that is unfinished. */
  asOf: string | null;
  message: string;
  fix: string;
}

/** Times that the merges and comparisons of a table have recorded. */
interface Times {
  lastMerge?: string | null;
  mergedUpTo?: string | null;
  equalAt?: string | null;
}

/** The source under which the `load` command commits. */
const FILES = "files";

export function onlySnapshot(
  settings: Settings,
  manifest: Manifest,
  table: TableName,
  times: Times = {},
): OnlySnapshot | null {
  const load = loadStateOf(manifest, table);
  const reason = load && !isFedByFiles(manifest, table, load) && whyUnfed(settings, manifest, table);
  if (!reason) return null;
  const isWhole = isFilled(phaseOf(load));
  const asOf = isWhole ? asOfTime(load, times) : null;
  const snapshot = `a snapshot as of ${asOf?.replace(/\.\d+/, "") ?? "its export"}`;
  const message = `${table} is only ${isWhole ? snapshot : "part of a snapshot"}: ${reason.cause}.`;
  return { asOf, message, fix: reason.fix };
}

/** One paragraph for all the tables that have the same fix. */
export function describeSnapshots(tables: { snapshot: OnlySnapshot | null }[]): string[] {
  const snapshots = tables.flatMap(({ snapshot }) => snapshot ?? []);
  return [...new Set(snapshots.map(({ fix }) => fix))].map((fix) => {
    const messages = snapshots.filter((snapshot) => snapshot.fix === fix).map(({ message }) => message);
    return withFix({ message: messages.join("\n"), fix });
  });
}

function whyUnfed(settings: Settings, manifest: Manifest, table: TableName): { cause: string; fix: string } | false {
  const { database, kafka } = settings.source;
  const streams = configuredStreams(settings);
  if (streams.length === 0) {
    // Settings with no source at all may be those of a worker that merges what others stage.
    const hasOtherReader = Object.keys(manifest.sources).some(
      (name) => name !== FILES && !name.startsWith(LOAD_SOURCE),
    );
    return !(hasOtherReader && !database) && { cause: "no stream brings its changes", fix: howToFeed(settings) };
  }
  const topic =
    kafka && streams.length === 1 && unreadTopic(kafka.topics, manifest, manifest.heads[table] as TableHead);
  if (!topic) return false;
  return {
    cause: "`source.kafka.topics` has a topic for each other table, but none for this one",
    fix: `Add ${topic} to \`source.kafka.topics\`, and restart the worker. Then run \`stagemerge verify ${table} --repair\`.`,
  };
}

function howToFeed({ source }: Settings): string {
  return source.database?.url.startsWith("postgres")
    ? "To keep tables live, set `source.database.capture: true` and start `stagemerge run`."
    : "To keep tables live, set `source.kafka`, `source.folder`, `source.queue` or `source.dataStream` and start " +
        "`stagemerge run`, or give files of changes to `stagemerge load`.";
}

/** The `load` command stands for a stream once it has run since the initial load, or if it may have fed the table before. */
function isFedByFiles({ sources, heads }: Manifest, table: TableName, load: LoadState): boolean {
  const files = sources[FILES];
  if (!files) return false;
  const loadedAt = load.beganAfter ?? sources[loadSourceName(table)]?.batch ?? 0;
  const head = heads[table] as TableHead;
  const hasOtherRows = head.counts.insert > load.rows || sourcesOf(head).some(({ epochs }) => epochs.length > 0);
  return files.batch > loadedAt || hasOtherRows;
}

/** A comparison, or a stream that has since been removed, may have brought the table further than its load. */
function asOfTime({ from, beganAt }: LoadState, { lastMerge, mergedUpTo, equalAt }: Times): string | null {
  const read = from === "database" ? (beganAt ?? lastMerge) : null;
  const millis = [read, mergedUpTo, equalAt].flatMap((time) => (time ? Date.parse(time) : []));
  return millis.length > 0 ? new Date(Math.max(...millis)).toISOString() : null;
}
