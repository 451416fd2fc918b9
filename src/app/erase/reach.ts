// Which tables an erasure covers, and what it must leave to the user.

import { columnsOf } from "../../model/expression/expression.js";
import type { Manifest, TableHead } from "../../model/manifest.js";
import { findByName } from "../../model/names.js";
import { sourcesOf } from "../../model/shards.js";
import type { TableName } from "../../model/table-name.js";
import { type LoadState, loadSourceName } from "../../pipeline/stage/load-state.js";
import { originalsOf } from "../../settings/map/shadow-table.js";
import { sameInAnyCase } from "../../settings/map/table-pattern.js";
import type { Settings } from "../../settings/settings.js";
import type { Request } from "./request.js";

/** The targets that a migration has left with rows of this one: its kept and shadow copies, and its other names. */
export function copiesOf({ heads }: Manifest, table: TableName): TableName[] {
  const own = heads[table] as TableHead;
  const gives = (giver: TableHead, taker: string): boolean =>
    giver.lineage?.heirs?.some(({ target }) => target === taker) === true;
  const isCopy = ([name, head]: [string, TableHead]): boolean =>
    name.startsWith(`${table}__replaced_`) ||
    gives(own, name) ||
    gives(head, table) ||
    originalsOf(head.source).some((original) => sameInAnyCase(original, own.source));
  return Object.entries(heads).flatMap((entry) => (entry[0] !== table && isCopy(entry) ? (entry[0] as TableName) : []));
}

/** What the stage has of the same rows or columns, and is not asked to erase. */
export function leftInStage({ subject, columns }: Request, covered: TableName[]): string[] {
  const { context, table, head, reader } = subject;
  const targets = sourcesOf(head).flatMap(({ source }) => context.map.routes(source).map(({ target }) => target));
  const siblings = [...new Set(targets)].filter(
    (target) => !covered.includes(target) && context.stage.knownHead(target),
  );
  const names = columns.map((name) => reader.sourceName(name));
  const derived = Object.entries(reader.route?.rule.addColumns ?? {})
    .filter(
      ([name, expression]) =>
        !names.includes(name) && columnsOf(expression).some((one) => findByName(names, one, String)),
    )
    .map(([name]) => name);
  const isLoading = Object.entries(context.stage.known.sources).some(
    ([name, { checkpoint }]) => name.startsWith(loadSourceName(table)) && (checkpoint as LoadState | undefined)?.mark,
  );
  return [
    ...siblings.map((target) => `${target}, which has the same source. Erase there too`),
    ...derived.map((name) => `The column ${name}, which is computed from what is erased. Erase it too`),
    ...(isLoading ? ["The keys at which the initial load stops, until it has ended. Erase again then"] : []),
  ];
}

/** What lies outside the stage and the tables. */
export function beyondReach({ source, stage, lake, copies }: Settings, folders: string[]): string[] {
  const buckets = [stage.url, lake, ...folders].flatMap((url) => /^(s3|oci):\/\/[^/]+/.exec(url)?.[0] ?? []);
  return [
    source.kafka && "The messages in Kafka",
    source.dataStream && "The trail behind the Data Stream",
    source.queue && "The jobs in the Redis queue",
    source.folder && "The files in `source.folder`",
    "The source database, its logs, and the files and exports that were loaded",
    copies.length > 0 &&
      "What the copies' databases keep of deleted values, until they vacuum or compact, and their logs",
    ...[...new Set(buckets)].map(
      (bucket) => `Earlier versions and replicas of the objects in ${bucket}, if it keeps any`,
    ),
    "Backups, the worker's logs, and whatever others have read from the table or its change data feed",
  ].filter((line) => typeof line === "string");
}
