import { StagemergeError } from "../../model/errors.js";
import type { Action, AddFile, DomainMetadata, FileAction, Metadata, Protocol, RemoveFile, Txn } from "./actions.js";
import { type Field, parseSchema } from "./schema.js";

/** What a table is, apart from its rows. */
export interface TableDefinition {
  protocol: Protocol;
  metadata: Metadata;
  domains: ReadonlyMap<string, DomainMetadata>;
}

/** A table's files and metadata at one version. Files are keyed by `fileKey`. */
export interface LogState extends TableDefinition {
  version: number;
  fields: Field[];
  files: ReadonlyMap<string, AddFile>;
  tombstones: ReadonlyMap<string, RemoveFile>;
  txns: ReadonlyMap<string, Txn>;
}

/** Applies `actions` to `base`, which stays as it is, and returns the new log state. */
export function advance(base: LogState | undefined, version: number, actions: Action[]): LogState {
  let protocol = base?.protocol;
  let metadata = base?.metadata;
  const files = new Map(base?.files);
  const tombstones = new Map(base?.tombstones);
  const txns = new Map(base?.txns);
  const domains = new Map(base?.domains);
  for (const action of actions) {
    protocol = action.protocol ?? protocol;
    metadata = action.metaData ?? metadata;
    if (action.txn) txns.set(action.txn.appId, action.txn);
    if (action.domainMetadata?.removed) domains.delete(action.domainMetadata.domain);
    else if (action.domainMetadata) domains.set(action.domainMetadata.domain, action.domainMetadata);
    if (action.add) {
      files.set(fileKey(action.add), action.add);
      tombstones.delete(fileKey(action.add));
    }
    if (action.remove) {
      tombstones.set(fileKey(action.remove), action.remove);
      files.delete(fileKey(action.remove));
    }
  }
  if (!protocol || !metadata) throw damagedLog(`version ${version} has no protocol or no schema`);
  return { version, protocol, metadata, domains, fields: parseSchema(metadata.schemaString), files, tombstones, txns };
}

/** The path is decoded, as writers escape differently. */
function fileKey({ path, deletionVector: vector }: FileAction): string {
  const vectorId = vector ? `${vector.storageType}${vector.pathOrInlineDv}@${vector.offset ?? ""}` : "";
  return `${vectorId} ${decodeURIComponent(path)}`;
}

export function damagedLog(problem: string, cause?: unknown): StagemergeError {
  return new StagemergeError("engine", `its Delta log is damaged: ${problem}`, {
    fix: "Restore the table's folder from a backup. Or else drop the table with `stagemerge drop TABLE` and run `stagemerge remerge TABLE`.",
    cause,
  });
}
