/** The actions of the Delta log, as far as this module uses them. A line of a commit has one member. */
export interface Action {
  commitInfo?: CommitInfo;
  protocol?: Protocol;
  metaData?: Metadata;
  txn?: Txn;
  add?: AddFile;
  remove?: RemoveFile;
}

export interface CommitInfo {
  timestamp: number;
  operation: string;
  operationParameters: Record<string, string>;
  operationMetrics?: Record<string, string | number>;
  engineInfo: string;
  userMetadata?: string;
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

export interface AddFile {
  /** A URI, as a rule relative to the table's folder. */
  path: string;
  partitionValues: Record<string, string>;
  size: number;
  modificationTime: number;
  dataChange: boolean;
  stats?: string;
  tags?: Record<string, string> | null;
}

export interface RemoveFile {
  path: string;
  deletionTimestamp?: number;
  dataChange: boolean;
}
