import { errors, types } from "cassandra-driver";
import { codeOf, messageOf, StagemergeError } from "../../../model/errors.js";

const CODES = types.responseErrorCodes;
const REFUSALS: number[] = [CODES.syntaxError, CODES.invalid, CODES.configError, CODES.protocolError];

/** Their messages have only counts of replicas. */
const SHORT_OF_REPLICAS: number[] = [
  CODES.unavailableException,
  CODES.readTimeout,
  CODES.writeTimeout,
  CODES.readFailure,
  CODES.writeFailure,
];

/**
 * Each statement follows a look at the catalog, so these mean that a definition is changing just now. A node lists a new
 * table or column a moment before it takes statements for it, and the other nodes learn of it later still.
 */
const CHANGING_DEFINITION = /^(table \S+ does not exist|unconfigured table|Undefined column name)/;

/**
 * Turns the driver's error into ours. `hasValues` says that the statement had a row's values, which the server's
 * message may quote. The driver's error is never kept as a cause, for the same reason.
 */
export function cassandraError(error: unknown, hasValues: boolean): StagemergeError {
  if (error instanceof StagemergeError) return error;
  if (error instanceof errors.NoHostAvailableError) {
    const ofNodes = Object.values(error.innerErrors ?? {}).map((inner) => cassandraError(inner, hasValues));
    return ofNodes.find(({ kind }) => kind !== "transient") ?? ofNodes[0] ?? unreachable(error);
  }
  if (error instanceof errors.ResponseError) return responseError(error, hasValues);
  // The driver also gives this type to a connection that is lost during the login.
  const inner = (error as { additionalInfo?: errors.ResponseError } | undefined)?.additionalInfo;
  const isLoginRefused = !inner || (inner.code === CODES.badCredentials && !/Unable to perform/.test(inner.message));
  if (error instanceof errors.AuthenticationError && isLoginRefused)
    return new StagemergeError("config", inner ? "Cassandra has refused the login" : "Cassandra asks for a login", {
      fix: "Check the user in the copy's `url`, and its `password`.",
    });
  if (/CERT|SIGNATURE|^ERR_(SSL|OSSL)/.test(codeOf(error) ?? ""))
    return new StagemergeError("config", `TLS has failed: ${messageOf(error).trim()}`, {
      fix: "Name the nodes' authority in `tls.ca`. If their certificates lack their addresses, set `tls.verifyHost: false`. For a cluster without TLS, set `tls: false`.",
    });
  return unreachable(error);
}

function responseError({ code, message }: errors.ResponseError, hasValues: boolean): StagemergeError {
  const said = hasValues ? `error 0x${code.toString(16)}, whose text may have a value and is left out` : message;
  if (code === CODES.unauthorized && !/Unable to perform/.test(message))
    return new StagemergeError("config", message, {
      fix: "Grant the user SELECT and MODIFY on the keyspace, and CREATE, ALTER and DROP for the tables that stagemerge makes or changes.",
    });
  if (SHORT_OF_REPLICAS.includes(code))
    return new StagemergeError("transient", message, {
      fix: "It catches up when enough replicas answer. If all nodes are up, check `consistency`, `datacenter` and the keyspace's replication.",
    });
  if (!REFUSALS.includes(code) || CHANGING_DEFINITION.test(message))
    return new StagemergeError("transient", `Cassandra has failed: ${said}`);
  if (/oversized mutation|too (big|large)/i.test(message))
    return new StagemergeError("engine", "a row is larger than Cassandra takes", {
      fix: "Raise `max_mutation_size` and `native_transport_max_frame_size` on the nodes, or leave the large column out with `excludeColumns` in `map`.",
    });
  return new StagemergeError("engine", `Cassandra has refused a statement: ${said}`, {
    fix: "Check the table's definition and indexes, and the cluster's guardrails.",
  });
}

function unreachable(error: unknown): StagemergeError {
  return new StagemergeError("transient", `Cassandra does not answer: ${messageOf(error)}`, {
    fix: "It catches up when Cassandra is back. If the nodes are up, check the copy's `url` and `tls`.",
  });
}
