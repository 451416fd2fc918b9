import { z } from "zod";
import { listOf, text, tlsFiles, word } from "../fields.js";

/** `any` is not among them: it confirms a write that no replica has. */
export const consistency = word("local_quorum", "quorum", "each_quorum", "all", "local_one", "one", "two", "three");

const allowance = word("truncated-times", "rounded-numbers", "missing-columns");

/** A way in which the user lets a copy differ from its Delta table. */
export type Allowance = z.output<typeof allowance>;

/** The settings that only a copy in Cassandra takes. Each must be optional, without a default. */
export const cassandraCopyFields = {
  /** Needed only if the cluster has several. */
  datacenter: text.optional(),
  /** Of the writes. `local_quorum` unless it is set. */
  consistency: consistency.optional(),
  /** On unless it is set, where a password is sent to another machine. */
  tls: z
    .union(
      [z.boolean(), tlsFiles.safeExtend({ verifyHost: z.boolean().optional() })],
      "expected true, false, or the files ca, cert and key",
    )
    .refine(
      (tls) => typeof tls === "boolean" || tls.verifyHost !== false || tls.ca !== undefined,
      "`verifyHost: false` needs `ca`, or anyone's certificate would do",
    )
    .optional(),
  allow: listOf(allowance).optional(),
};

export const CASSANDRA_URL = "cassandra://USER:PASSWORD@HOST:9042,HOST:9042";

export interface CassandraUrl {
  contactPoints: { host: string; port: number }[];
  username: string | undefined;
  password: string | undefined;
}

/** Undefined unless it has the form of `CASSANDRA_URL`. The login, the ports and all hosts but one may be left out. */
export function parseCassandraUrl(url: string): CassandraUrl | undefined {
  const [, username, password, hosts] = /^cassandra:\/\/(?:([^:]+?)(?::(.*))?@)?([^@/]+)\/?$/s.exec(url) ?? [];
  const contactPoints = (hosts ?? "").split(",").map((point) => {
    const [, name, address, port = "9042"] = /^(?:([\w.-]+)|\[([\da-f:.]+)\])(?::(\d+))?$/i.exec(point.trim()) ?? [];
    return { host: name ?? address ?? "", port: Number(port) };
  });
  if (contactPoints.some(({ host, port }) => host === "" || port < 1 || port > 65_535)) return undefined;
  return { contactPoints, username: username && decoded(username), password: password && decoded(password) };
}

/** A `%` that begins no escape stands for itself. */
function decoded(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}
