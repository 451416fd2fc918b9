import { Random } from "./random.js";

export const SEEDS_PER_ROUND = 10;

/**
 * - `failover`: to the replica, and on from where the connector was.
 * - `lost-offsets`: the connector misses some changes, and takes a second snapshot.
 * - `failover-snapshot`: both at once.
 */
export type Incident = "none" | "failover" | "lost-offsets" | "failover-snapshot";

/** What the seeds that share one connector have in common. */
export interface Round {
  number: number;
  dialect: "postgresql" | "mysql";
  schemas: boolean;
  transactionMetadata: boolean;
  gtids: boolean;
  incident: Incident;
}

const INCIDENTS: Incident[] = ["failover", "lost-offsets", "none", "failover", "failover-snapshot"];

/** Databases, incidents and GTIDs take turns, so that any 200 seeds in a row have every combination. */
export function roundOf(seed: number): Round {
  const number = Math.floor(seed / SEEDS_PER_ROUND);
  const turn = Math.floor(number / 2);
  const random = new Random(`round ${number}`);
  const dialect = number % 2 === 0 ? "postgresql" : "mysql";
  return {
    number,
    dialect,
    schemas: random.chance(0.5),
    transactionMetadata: random.chance(0.5),
    gtids: dialect === "mysql" && turn % 2 === 0,
    incident: INCIDENTS[turn % INCIDENTS.length] as Incident,
  };
}

export function describeRound({ dialect, schemas, transactionMetadata, gtids, incident }: Round): string {
  const options = [schemas && "schemas", transactionMetadata && "metadata", gtids && "GTIDs"];
  return [dialect, ...options, incident !== "none" && incident].filter(Boolean).join(", ");
}
