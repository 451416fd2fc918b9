import { StagemergeError } from "../../model/errors.js";
import type { Metadata, Protocol } from "./actions.js";
import type { LogState } from "./log-state.js";
import { allFields, DECLARED_TYPE } from "./schema.js";

const VECTORS = "deletionVectors";
const VECTORS_PROPERTY = "delta.enableDeletionVectors";

/** Features that are implemented, or that ask nothing until a property, a column or a type checked elsewhere uses them. */
const READER_FEATURES = ["timestampNtz", "vacuumProtocolCheck", "columnMapping", "variantType", VECTORS];
const WRITER_FEATURES = [
  ...READER_FEATURES,
  "appendOnly",
  "invariants",
  "checkConstraints",
  "changeDataFeed",
  "generatedColumns",
  "identityColumns",
];

const COLUMN_RULES = {
  "delta.invariants": "an invariant",
  "delta.generationExpression": "a generation expression",
  "delta.identity.start": "an identity",
};

/** What a new table needs. One without deletion vectors gets the protocol that Spark and delta-rs give a plain table. */
export function newTableFeatures(deletionVectors: boolean): Pick<Metadata, "configuration"> & { protocol: Protocol } {
  if (!deletionVectors) return { protocol: { minReaderVersion: 1, minWriterVersion: 2 }, configuration: {} };
  return {
    protocol: { minReaderVersion: 3, minWriterVersion: 7, readerFeatures: [VECTORS], writerFeatures: [VECTORS] },
    configuration: { [VECTORS_PROPERTY]: "true" },
  };
}

/** Whether new deletion vectors may be written. Those that a table has count in any case. */
export function allowsDeletionVectors({ protocol, metadata }: LogState): boolean {
  const isSupported = protocol.readerFeatures?.includes(VECTORS) && protocol.writerFeatures?.includes(VECTORS);
  return isSupported === true && /^true$/i.test(metadata.configuration?.[VECTORS_PROPERTY] ?? "");
}

export function assertReadable({ protocol, metadata }: LogState): void {
  if (protocol.minReaderVersion > 3) refuse(`reader version ${protocol.minReaderVersion}`);
  refuseUnknown(protocol.readerFeatures, READER_FEATURES);
  if (metadata.partitionColumns.length > 0) refuse("partitions");
  if ((metadata.configuration?.["delta.columnMapping.mode"] ?? "none") !== "none") refuse("column mapping");
}

export function assertWritable({ protocol, metadata, fields }: LogState): void {
  if (protocol.minWriterVersion > 7) refuse(`writer version ${protocol.minWriterVersion}`);
  refuseUnknown(protocol.writerFeatures, WRITER_FEATURES);
  for (const [property, value] of Object.entries(metadata.configuration ?? {})) {
    if (property.startsWith("delta.constraints.")) refuse(`a CHECK constraint (${property})`);
    if (["delta.appendOnly", "delta.enableChangeDataFeed"].includes(property) && /^true$/i.test(value)) {
      refuse(`the property ${property}`);
    }
  }
  for (const field of allFields(fields)) {
    for (const [key, rule] of Object.entries(COLUMN_RULES)) {
      if (field.metadata[key] !== undefined) refuse(`${rule} on the column ${field.name}`);
    }
    if (String(field.metadata[DECLARED_TYPE]).startsWith("char")) refuse(`the padded char column ${field.name}`);
  }
}

function refuseUnknown(features: string[] | undefined, known: string[]): void {
  const unknown = features?.filter((feature) => !known.includes(feature)) ?? [];
  if (unknown.length > 0) refuse(`the Delta feature ${unknown.join(", ")}`);
}

function refuse(what: string): never {
  throw new StagemergeError("engine", `it uses ${what}, which the embedded engine does not implement`, {
    fix: "Use Spark for this table (`engine.url`), or give its source another `target`.",
  });
}
