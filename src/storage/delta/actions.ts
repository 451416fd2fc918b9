/** The actions of the Delta log, as far as this module uses them. A line of a commit has one member. */
export interface Action {
  commitInfo?: CommitInfo;
  protocol?: Protocol;
  metaData?: Metadata;
  txn?: Txn;
  add?: AddFile;
  remove?: RemoveFile;
  cdc?: ChangeFile;
  domainMetadata?: DomainMetadata;
}

export interface CommitInfo {
  timestamp: number;
  operation: string;
  operationParameters: Record<string, string>;
  operationMetrics?: Record<string, string | number>;
  engineInfo: string;
  userMetadata?: string;
  /** The `timestamp` of the commit that ours was built on, by which an overwritten commit is found. */
  previousAt?: number;
  stagemerge?: unknown;
}

export interface Protocol {
  minReaderVersion: number;
  minWriterVersion: number;
  readerFeatures?: string[];
  writerFeatures?: string[];
}

export interface Metadata {
  id: string;
  format: { provider: string; options: Record<string, string> };
  schemaString: string;
  partitionColumns: string[];
  configuration?: Record<string, string>;
  createdTime?: number;
}

export interface Txn {
  appId: string;
  version: number;
  lastUpdated?: number;
}

/** The log knows a data file by its path and its deletion vector together. */
export interface FileAction {
  /** A URI, as a rule relative to the table's folder. */
  path: string;
  deletionVector?: DeletionVector | null;
}

export interface DeletionVector {
  /** Whether `pathOrInlineDv` is a file's UUID, a file's path, or the vector itself. */
  storageType: "u" | "p" | "i";
  pathOrInlineDv: string;
  offset?: number | null;
  sizeInBytes: number;
  /** How many rows it deletes. */
  cardinality: number;
}

export interface AddFile extends FileAction {
  /** By physical name. An empty text is NULL too. */
  partitionValues: Record<string, string | null>;
  size: number;
  modificationTime: number;
  dataChange: boolean;
  stats?: string;
  tags?: Record<string, string> | null;
}

/** A file of the change data feed. Where a commit has none, the feed shows the rows of its added and removed files. */
export type ChangeFile = Pick<AddFile, "path" | "partitionValues" | "size" | "dataChange">;

export interface DomainMetadata {
  domain: string;
  configuration: string;
  removed: boolean;
}

export interface RemoveFile extends FileAction {
  deletionTimestamp?: number;
  dataChange: boolean;
}
