// A clustered table lists its clustering columns, by their physical names, in a metadata domain.
import type { DomainMetadata } from "./actions.js";
import { physicalField } from "./column-mapping.js";
import type { TableDefinition } from "./log-state.js";
import { findField, parseSchema } from "./schema.js";

const DOMAIN = "delta.clustering";

/** The names of the columns that a table is clustered by, without nested ones. Undefined if it never was clustered. */
export function clusteringColumns({ protocol, metadata, domains }: TableDefinition): string[] | undefined {
  if (!protocol.writerFeatures?.includes("clustering")) return undefined;
  const fields = parseSchema(metadata.schemaString);
  const paths: (string | string[])[] = JSON.parse(domains.get(DOMAIN)?.configuration ?? "{}").clusteringColumns ?? [];
  return paths.flatMap((path) => {
    const [name, ...nested] = [path].flat();
    return fields.find((field) => nested.length === 0 && physicalField(metadata, field).name === name)?.name ?? [];
  });
}

export function withClustering(table: TableDefinition, columns: string[]): TableDefinition {
  if (JSON.stringify(clusteringColumns(table)) === JSON.stringify(columns)) return table;
  const fields = parseSchema(table.metadata.schemaString);
  const paths = columns.flatMap((name) => {
    const field = findField(fields, name);
    return field ? [[physicalField(table.metadata, field).name]] : [];
  });
  const configuration = JSON.stringify({ clusteringColumns: paths, domainName: DOMAIN });
  const domain: DomainMetadata = { domain: DOMAIN, configuration, removed: false };
  return { ...table, domains: new Map(table.domains).set(DOMAIN, domain) };
}
