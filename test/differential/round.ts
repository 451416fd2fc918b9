import { Random } from "./random.js";

const SEEDS_PER_ROUND = 10;

/**
 * - `failover`: to the replica, and on from where the connector was.
 * - `lost-offsets`: the connector misses some changes, and takes a second snapshot.
 * - `failover-snapshot`: both at once.
 */
export type Incident = "none" | "failover" | "lost-offsets" | "failover-snapshot";

const TIME_MODES = [
  "adaptive_time_microseconds",
  "connect",
  "isostring",
  "adaptive",
  "microseconds",
  "nanoseconds",
  "structured",
] as const;
const DECIMAL_MODES = ["precise", "string", "precise", "double", "string"] as const;
const BINARY_MODES = ["bytes", "hex", "base64", "base64-url-safe"] as const;

export type TimeMode = (typeof TIME_MODES)[number];

/** What the seeds that share one connector have in common. */
export interface Round {
  number: number;
  dialect: "postgresql" | "mysql";
  schemas: boolean;
  transactionMetadata: boolean;
  gtids: boolean;
  incident: Incident;
  timeMode: TimeMode;
  decimalMode: (typeof DECIMAL_MODES)[number];
  binaryMode: (typeof BINARY_MODES)[number];
  /** `column.propagate.source.type` */
  propagatesTypes: boolean;
}

const INCIDENTS: Incident[] = ["failover", "lost-offsets", "none", "failover", "failover-snapshot"];

/**
 * Databases, incidents and GTIDs take turns, so that any 200 seeds in a row have every combination.
 * The modes take turns too, and seeds 0 to 99 have each.
 */
export function roundOf(seed: number): Round {
  const number = Math.floor(seed / SEEDS_PER_ROUND);
  const turn = Math.floor(number / 2);
  const random = new Random(`round ${number}`);
  const dialect = number % 2 === 0 ? "postgresql" : "mysql";
  const timeMode = inTurn(TIME_MODES, dialect === "mysql" ? turn + 4 : turn);
  return {
    number,
    dialect,
    schemas: random.chance(0.5),
    transactionMetadata: random.chance(0.5),
    gtids: dialect === "mysql" && turn % 2 === 0,
    incident: inTurn(INCIDENTS, turn),
    // MySQL's connector refuses `adaptive`.
    timeMode: dialect === "mysql" && timeMode === "adaptive" ? "adaptive_time_microseconds" : timeMode,
    decimalMode: inTurn(DECIMAL_MODES, number + Math.floor(number / 10)),
    binaryMode: inTurn(BINARY_MODES, number + Math.floor(number / 4)),
    propagatesTypes: random.chance(0.5),
  };
}

function inTurn<Item>(items: readonly Item[], turn: number): Item {
  return items[turn % items.length] as Item;
}

export function describeRound(round: Round): string {
  const { dialect, schemas, transactionMetadata, gtids, incident, timeMode, decimalMode, binaryMode } = round;
  const options = [schemas && "schemas", transactionMetadata && "metadata", gtids && "GTIDs"];
  const modes = [timeMode, decimalMode, binaryMode, round.propagatesTypes && "source types"];
  return [dialect, ...options, incident !== "none" && incident, ...modes].filter(Boolean).join(", ");
}
