import type { Protocol } from "./actions.js";

/** Before writer version 7, a version stands for its own features and those of all earlier ones. */
const LEGACY_WRITER_VERSIONS: Record<string, number> = {
  appendOnly: 2,
  invariants: 2,
  checkConstraints: 3,
  changeDataFeed: 4,
  generatedColumns: 4,
  columnMapping: 5,
  identityColumns: 6,
};

const FOR_READERS_TOO = ["columnMapping", "deletionVectors"];

/** The lowest protocol that has all of `protocol` and these features, so that as many readers as possible know it. */
export function withFeatures(protocol: Protocol, features: string[]): Protocol {
  const legacy = Object.entries(LEGACY_WRITER_VERSIONS);
  const present =
    protocol.writerFeatures ?? legacy.flatMap(([name, version]) => (version <= protocol.minWriterVersion ? name : []));
  const added = features.filter((feature) => !present.includes(feature));
  if (added.length === 0) return protocol;

  const writerFeatures = [...present, ...added];
  const forReaders = writerFeatures.filter((feature) => FOR_READERS_TOO.includes(feature));
  const readerVersion = forReaders.includes("deletionVectors") ? 3 : forReaders.length > 0 ? 2 : 1;
  const minReaderVersion = Math.max(protocol.minReaderVersion, readerVersion);
  const versions = added.map((feature) => LEGACY_WRITER_VERSIONS[feature] ?? 7);
  const minWriterVersion = Math.max(protocol.minWriterVersion, ...versions);
  return {
    minReaderVersion,
    minWriterVersion,
    ...(minReaderVersion === 3 && {
      readerFeatures: [...new Set([...(protocol.readerFeatures ?? []), ...forReaders])],
    }),
    ...(minWriterVersion === 7 && { writerFeatures }),
  };
}
