// Makes and changes what a table is, apart from its rows: its protocol, its metadata and its clustering.
import { randomUUID } from "node:crypto";
import { StagemergeError } from "../../model/errors.js";
import {
  CHANGE_FEED,
  COLUMN_MAPPING,
  DELETION_VECTORS,
  type FoundLayout,
  isOn,
  type LayoutChange,
  type TableLayout,
} from "../../model/layout.js";
import type { Action, Metadata } from "./actions.js";
import { clusteringColumns, withClustering } from "./clustering.js";
import { mappingMode, withFields } from "./column-mapping.js";
import { hasChangeFeed } from "./features.js";
import type { TableDefinition } from "./log-state.js";
import { assertSettable } from "./properties.js";
import { withFeatures } from "./protocol.js";
import { type Field, parseSchema } from "./schema.js";

const FEED_COLUMN = /^_(change_type|commit_version|commit_timestamp)$/i;

/** A table without deletion vectors gets the protocol that Spark and delta-rs give a plain one. */
export function newDefinition(fields: Field[], layout: TableLayout): TableDefinition {
  const { partitionBy = [], clusterBy, properties = {} } = layout;
  const metadata: Metadata = {
    id: randomUUID(),
    format: { provider: "parquet", options: {} },
    schemaString: "",
    partitionColumns: partitionBy,
    configuration: properties,
    createdTime: Date.now(),
  };
  const protocol = isOn(properties[DELETION_VECTORS])
    ? { minReaderVersion: 3, minWriterVersion: 7, readerFeatures: [], writerFeatures: [] }
    : { minReaderVersion: 1, minWriterVersion: 2 };
  const table = { protocol, metadata: withFields(metadata, fields), domains: new Map() };
  return withLayout(table, { clusterBy, properties });
}

/** The table with this change, and with the features that it then needs. */
export function withLayout(table: TableDefinition, { clusterBy, properties = {} }: LayoutChange): TableDefinition {
  const configuration = { ...table.metadata.configuration };
  for (const [name, value] of Object.entries(properties)) {
    if (value === null) delete configuration[name];
    else {
      assertSettable(name, value);
      configuration[name] = value;
    }
  }
  const metadata = withMappingMode(table.metadata, { ...table.metadata, configuration });
  const isClustered = clusterBy !== undefined && (clusterBy.length > 0 || clusteringColumns(table) !== undefined);
  const protocol = withFeatures(table.protocol, [
    ...(isOn(properties[DELETION_VECTORS]) ? ["deletionVectors"] : []),
    ...(isOn(properties[CHANGE_FEED]) ? ["changeDataFeed"] : []),
    ...(mappingMode(metadata) === "none" ? [] : ["columnMapping"]),
    ...(isClustered ? ["domainMetadata", "clustering"] : []),
  ]);
  const changed = { protocol, metadata, domains: table.domains };
  return isClustered ? withClustering(changed, clusterBy) : changed;
}

export function layoutOf(table: TableDefinition): FoundLayout {
  const { partitionColumns } = table.metadata;
  const clusterBy = clusteringColumns(table);
  return {
    ...(partitionColumns.length > 0 && { partitionBy: partitionColumns }),
    ...(clusterBy && { clusterBy }),
    ...(hasChangeFeed(table) && { hasChangeFeed: true }),
    ...(mappingMode(table.metadata) !== "none" && { mapsColumns: true }),
  };
}

/** The actions that take a table from `before` to `after`. Refuses what Delta does not allow. */
export function definitionActions(before: TableDefinition | undefined, after: TableDefinition): Action[] {
  const differs = (a: unknown, b: unknown): boolean => JSON.stringify(a) !== JSON.stringify(b);
  assertAllowed(after);
  return [
    ...(differs(before?.protocol, after.protocol) ? [{ protocol: after.protocol }] : []),
    ...(differs(before?.metadata, after.metadata) ? [{ metaData: after.metadata }] : []),
    ...[...after.domains].flatMap(([name, domainMetadata]) =>
      differs(before?.domains.get(name), domainMetadata) ? [{ domainMetadata }] : [],
    ),
  ];
}

function assertAllowed(table: TableDefinition): void {
  const reserved = parseSchema(table.metadata.schemaString).find(({ name }) => FEED_COLUMN.test(name));
  if (reserved && hasChangeFeed(table)) {
    throw new StagemergeError("engine", `the change data feed needs the name of the column ${reserved.name}`, {
      fix: "Set `changeFeed: false`, at least until the column has left the table, as by `excludeColumns`.",
    });
  }
  if (table.metadata.partitionColumns.length > 0 && clusteringColumns(table)) {
    throw new StagemergeError("engine", "a Delta table cannot be both partitioned and clustered", {
      fix: "Take out `partitionBy` or `clusterByKey`.",
    });
  }
}

/** Delta allows one change of the mode, from `none` to `name`. */
function withMappingMode(before: Metadata, after: Metadata): Metadata {
  const [from, to] = [mappingMode(before), mappingMode(after)];
  if (from === to) return after;
  if (from === "none" && to === "name") return withFields(after, parseSchema(after.schemaString), { keepsNames: true });
  throw new StagemergeError("engine", `Delta cannot change ${COLUMN_MAPPING} from ${from} to ${to}`, {
    fix: `Set it to ${from === "none" ? "name" : from} in \`tableProperties\`.`,
  });
}
