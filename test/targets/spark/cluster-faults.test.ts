import { expect, test } from "vitest";
import type { Cell } from "../../../src/model/column.js";
import { lookUpRows } from "../../../src/targets/spark/look-up.js";
import { maintainTable } from "../../../src/targets/spark/maintenance.js";
import { Session } from "../../../src/targets/spark/session.js";
import { StatementError } from "../../../src/targets/spark/statement-error.js";
import { Ways } from "../../../src/targets/spark/ways.js";
import { ID } from "../../support/engine-table.js";

// Faults that the local Spark does not give: those of Object Storage, and of other versions of Delta.

const TABLE = "bronze.shop.item";
const HILBERT = "java.lang.AssertionError: assertion failed: Cannot do Hilbert clustering by zero or one column!";

function trace(...causes: string[]): string {
  const stack = causes.map((cause) => `${cause}\n\tat a.B.c(B.java:1)\n`).join("Caused by: ");
  return `org.apache.hive.service.cli.HiveSQLException: Error running query: ${causes[0]}\n\tat a.B.c(B.java:1)\nCaused by: ${stack}`;
}

/** A session on a table with deletion vectors, in which the statements that match `failing` fail with `cause`. */
function sessionWith(failing: RegExp, cause: string): { session: Session; statements: string[] } {
  const statements: string[] = [];
  const run = async (statement: string): Promise<Cell[][]> => {
    statements.push(statement);
    if (failing.test(statement)) throw new StatementError("work", trace(cause));
    return [];
  };
  const detail = { format: "delta", location: "oci://lake@shop/item", tableFeatures: '["deletionVectors"]' };
  const records = async (statement: string) => (statement.startsWith("DESCRIBE DETAIL") ? [detail] : []);
  return {
    session: Object.assign(Object.create(Session.prototype), {
      run,
      rows: run,
      records,
      ways: new Ways(),
      settings: new Map(),
    }),
    statements,
  };
}

test.each([
  ["Error returned by ListObjects operation in ObjectStorage service.(404, BucketNotFound, false) Either", "engine"],
  ["(403, AccessDenied, false) Denied", "engine"],
  ["(401, NotAuthenticated, false) Expired", "transient"],
  ["(429, TooManyRequests, false) Slow down", "transient"],
  ["(503, ServiceUnavailable, false) Later", "transient"],
  ["(-1, null, false) CircuitBreaker is OPEN", "transient"],
])("Object Storage's %s is %s", (message, kind) => {
  const causes = ["java.io.IOException: Unable to list", `com.oracle.bmc.model.BmcException: ${message}`];
  const error = new StatementError("merge", trace(...causes));
  expect([error.kind, error.fix?.includes("own identity")]).toEqual([kind, kind === "engine"]);
});

test.each([
  [403, "engine"],
  [503, "transient"],
])("S3's status %i is %s", (status, kind) => {
  const root = `com.amazonaws.services.s3.model.AmazonS3Exception: No (Service: Amazon S3; Status Code: ${status}; Proxy: null)`;
  const error = new StatementError("merge", trace("org.apache.hadoop.fs.s3a.AWSS3IOException: getFileStatus", root));
  expect([error.kind, error.fix?.includes("own identity")]).toEqual([kind, kind === "engine"]);
});

test.each([
  [/^OPTIMIZE/, HILBERT, undefined],
  [/^(OPTIMIZE|REORG)/, HILBERT, expect.stringContaining("CLUSTER BY")],
  [/^OPTIMIZE/, "java.lang.UnsupportedOperationException: not here", expect.stringContaining("not here")],
])("a VACUUM follows where %s fails with %s", async (failing, cause, reported) => {
  const { session, statements } = sessionWith(failing, cause);
  const outcome = await maintainTable(session, TABLE, new Date(), { purge: true }).catch(({ message }) => message);
  expect([outcome, statements.some((statement) => statement.startsWith("VACUUM"))]).toEqual([reported, true]);
});

test("a version that Delta 4.1 takes for too old is gone", async () => {
  const cause = "[DELTA_UNSUPPORTED_TIME_TRAVEL_BEYOND_DELETED_FILE_RETENTION_DURATION] Cannot time travel";
  const { session } = sessionWith(/VERSION AS OF/, `org.apache.spark.sql.delta.DeltaAnalysisException: ${cause}`);
  const files = { folder: "keys", paths: [], columns: [ID], rowCount: 1 };
  const keys = [{ name: "id", hasNull: false }];
  expect(await lookUpRows(session, { table: TABLE, version: 1, files, keys, columns: [ID] }, "s")).toBeUndefined();
});
