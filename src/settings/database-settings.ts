import { z } from "zod";
import { count, duration, text } from "./fields.js";
import { localPath } from "./local-path.js";

export const databaseSettings = z
  .strictObject({
    url: z
      .string()
      .regex(
        /^(postgres(ql)?|mysql|mariadb|oracle(\+tcps)?):\/\/./,
        "expected postgresql://USER@HOST:5432/DATABASE, mysql://USER@HOST:3306/DATABASE, mariadb://USER@HOST:3306/DATABASE or oracle://USER@HOST:1521/SERVICE",
      ),
    /** A password given here needs none of the percent-encoding that it would need in the URL. */
    password: text.optional(),
    /** Oracle: the folder of an unpacked wallet, with its tnsnames.ora. */
    wallet: text.optional(),
    walletPassword: text.optional(),
    /** Oracle: use its client libraries, from the system's search path or from this folder. */
    thick: z.union([z.boolean(), text]).default(false),
    /** Oracle: how long one round trip may take. */
    callTimeout: duration.prefault("1h"),
    /** PostgreSQL: follow its changes too, by logical replication. */
    capture: z.boolean().default(false),
    initialLoad: z.boolean().default(true),
    chunkRows: count.default(50_000),
    concurrency: count.default(4),
    verify: z
      .strictObject({
        /** How often a worker begins to compare each table. */
        every: duration.prefault("1d"),
        /** How many rows a worker reads for that, of all tables together. */
        rowsPerSecond: count.default(1000),
        /** A stream that has sent nothing older for this long counts as having caught up. */
        streamLag: duration.prefault("1m"),
      })
      .prefault({}),
  })
  .refine(
    ({ url, wallet, thick }) => url.startsWith("oracle") || !(wallet || thick),
    "`wallet` and `thick` are for Oracle only",
  )
  .refine(({ url, capture }) => url.startsWith("postgres") || !capture, "`capture` is for PostgreSQL only");

export type DatabaseSettings = z.output<typeof databaseSettings>;

/** Resolves the settings' relative folders against `base`, the folder of the settings file. */
export function withDatabasePaths(settings: DatabaseSettings, base: string): DatabaseSettings {
  const path = (name: string, written: string): string =>
    localPath(written, base, `Set \`source.database.${name}\` to a folder on this machine.`);
  const { wallet, thick } = settings;
  return {
    ...settings,
    ...(wallet !== undefined && { wallet: path("wallet", wallet) }),
    ...(typeof thick === "string" && { thick: path("thick", thick) }),
  };
}
