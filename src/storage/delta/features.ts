import { StagemergeError } from "../../model/errors.js";
import { CHANGE_FEED, DELETION_VECTORS, isOn } from "../../model/layout.js";
import { mappingMode } from "./column-mapping.js";
import type { LogState, TableDefinition } from "./log-state.js";
import { allFields, DECLARED_TYPE } from "./schema.js";

const VECTORS = "deletionVectors";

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
  "domainMetadata",
  "clustering",
];

const COLUMN_RULES = {
  "delta.invariants": "an invariant",
  "delta.generationExpression": "a generation expression",
  "delta.identity.start": "an identity",
};

export function hasChangeFeed({ metadata }: TableDefinition): boolean {
  return isOn(metadata.configuration?.[CHANGE_FEED]);
}

/** Whether new deletion vectors may be written. Those that a table has count in any case. */
export function allowsDeletionVectors({ protocol, metadata }: LogState): boolean {
  const isSupported = protocol.readerFeatures?.includes(VECTORS) && protocol.writerFeatures?.includes(VECTORS);
  return isSupported === true && isOn(metadata.configuration?.[DELETION_VECTORS]);
}

export function assertReadable({ protocol, metadata }: LogState): void {
  if (protocol.minReaderVersion > 3) refuse(`reader version ${protocol.minReaderVersion}`);
  refuseUnknown(protocol.readerFeatures, READER_FEATURES);
  if (!["none", "name", "id"].includes(mappingMode(metadata))) refuse(`column mapping by ${mappingMode(metadata)}`);
}

export function assertWritable({ protocol, metadata, fields }: LogState): void {
  if (protocol.minWriterVersion > 7) refuse(`writer version ${protocol.minWriterVersion}`);
  refuseUnknown(protocol.writerFeatures, WRITER_FEATURES);
  for (const [property, value] of Object.entries(metadata.configuration ?? {})) {
    if (property.startsWith("delta.constraints.")) refuse(`a CHECK constraint (${property})`);
    if (property === "delta.appendOnly" && isOn(value)) refuse(`the property ${property}`);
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
    fix: "Use Spark for this table (`engine.url`, and `stagemerge move TABLE --to spark`), or give its source another `target`.",
  });
}
