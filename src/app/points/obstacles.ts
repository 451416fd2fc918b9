// Why a stage gives no new consistent points, in the words that `status` and `query --consistent` use.

import type { StreamObstacle } from "../../model/milestones.js";
import type { TableName } from "../../model/table-name.js";

export interface Obstacle {
  message: string;
  fix: string;
}

const AFTER_AN_HOUR = "Points come again once the stream has been in order for an hour.";

const SEND_METADATA =
  "Set provide.transaction.metadata=true in Debezium, and have `source.kafka.topics` match all its topics, " +
  "including PREFIX.transaction, which must have one partition.";

export const OF_STREAM: Record<StreamObstacle, Obstacle> = {
  unmarked: {
    message: "the records do not show where a transaction ends",
    fix: "Have GoldenGate send `pos` with `txind` or `xid`. Have Debezium send whole events, on MySQL with GTIDs or with provide.transaction.metadata=true.",
  },
  unmixed: {
    message: "no file or partition has had changes of two tables yet, so each table may have a stream of its own",
    fix: "Send all tables in one sequence of files, or to one partition.",
  },
  partitions: {
    message: "the changes come from several partitions, and no END records say when a transaction is whole",
    fix: `${SEND_METADATA} GoldenGate must send all tables to one partition.`,
  },
  uncounted: {
    message: "a transaction lacks its END record, or changes that this has counted",
    fix: `${SEND_METADATA} With a file for each topic, load that one first. A transaction that was begun before the reading is given up after 15 minutes.`,
  },
  "shared queue": {
    message: "the jobs of a queue are read in no certain order",
    fix: "Read the changes from a folder, from Kafka or from the database.",
  },
  "several sources": {
    message: "changes come from several sources at once, which have no common order",
    fix: `Give each source a stage of its own. ${AFTER_AN_HOUR}`,
  },
  "another log": {
    message: "the stream has gone on in another log, server or connector, which may send transactions again",
    fix: `If several connectors send changes, give each a stage of its own. ${AFTER_AN_HOUR}`,
  },
  "broken transaction": {
    message: "a transaction has come without its first or its last change",
    fix: `Check that no file is missing, and that the Replicat sends every table of its trail. ${AFTER_AN_HOUR}`,
  },
};

export const DISCARDS: Obstacle = {
  message: "records have been discarded, so their transactions are not whole",
  fix: "`stagemerge discards` lists them. Load them or repair their tables, and then clear them.",
};

export function lateRecords(table: TableName): Obstacle {
  return {
    message: `a change of ${table} has come after later ones, so others may be missing still`,
    fix: `Send all tables in one sequence, in the order of their commits. ${AFTER_AN_HOUR}`,
  };
}

export const TURNED_OFF: Obstacle = { message: "the setting `points` is off", fix: "Remove that setting." };

export const NO_STREAM: Obstacle = {
  message: "no stream has brought a transaction yet",
  fix: "Load files of changes, or start `stagemerge run`.",
};

export const NO_END: Obstacle = {
  message: "no batch is known to end with a whole transaction yet",
  fix: "Wait for more changes. Without GoldenGate's `txind` or Debezium's END records, only the next transaction shows that one has ended.",
};

export const NOT_MERGED: Obstacle = {
  message: "the tables have not been merged up to the end of a transaction yet",
  fix: "Wait for the worker, or run `stagemerge load`.",
};

export function leftOut(table: string, reason: string): Obstacle {
  return { message: `${table} is left out, as ${reason}`, fix: "`stagemerge status` shows where each table stands." };
}
