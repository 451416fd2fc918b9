import { randomBytes } from "node:crypto";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { inject } from "vitest";
import { hasJava } from "../../scripts/spark/server.mjs";
import { prerequisite } from "./prerequisite.js";

export { type PrivateSpark, startPrivateSpark } from "./spark-server.js";

const given = process.env.STAGEMERGE_TEST_SPARK;

export const hasSpark: boolean = prerequisite("Java, which Spark needs,", Boolean(given) || hasJava());

/** The JDBC URL of the server that all suites share. Call it in `beforeAll`: the first call may download Spark. */
export async function sparkUrl(): Promise<string> {
  const answer = given || (await text(connect(inject("sparkStarterPort"), "127.0.0.1")));
  if (!answer.startsWith("jdbc:")) throw new Error(answer);
  return answer;
}

/** A schema that no other test or run uses on the shared server. */
export function uniqueSchema(): `spark_catalog.${string}` {
  return `spark_catalog.test_${randomBytes(6).toString("hex")}`;
}
