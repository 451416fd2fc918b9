import { z } from "zod";
import { listOf, text } from "../fields.js";
import { cassandraCopyFields } from "./cassandra-settings.js";
import { postgresqlCopyFields } from "./postgresql-settings.js";

const OWN_FIELDS = { PostgreSQL: postgresqlCopyFields, Cassandra: cassandraCopyFields };

export type CopyKind = keyof typeof OWN_FIELDS;

export function kindOfCopy(url: string): CopyKind {
  return url.startsWith("cassandra") ? "Cassandra" : "PostgreSQL";
}

const deltaTables = z
  .string()
  .regex(/^[^.]+(\.[^.]+){1,2}$/, "expected catalog.schema.table, where * stands for any text");

export const copySettings = z
  .strictObject({
    url: z
      .string()
      .regex(
        /^(postgres(ql)?|cassandra):\/\/./,
        "expected postgresql://USER@HOST:5432/DATABASE or cassandra://HOST:9042",
      ),
    /** A password given here needs none of the percent-encoding that it would need in the URL. */
    password: text.optional(),
    tables: listOf(deltaTables).default(["*.*.*"]),
    target: z
      .string()
      .regex(/^[^.]+\.[^.]+$/, "expected schema.table, where * stands for the Delta table's schema or name")
      .default("*.*"),
    /** Replace the rows of a table that stagemerge has not filled from this Delta table. */
    overwrite: z.boolean().default(false),
    ...postgresqlCopyFields,
    ...cassandraCopyFields,
  })
  .superRefine((copy, context) => {
    const kind = kindOfCopy(copy.url);
    for (const [other, fields] of Object.entries(OWN_FIELDS))
      for (const name of Object.keys(fields))
        if (name in copy && !(name in OWN_FIELDS[kind]))
          context.addIssue({ code: "custom", path: [name], message: `this setting is for a copy in ${other}` });
  });

export type CopySettings = z.output<typeof copySettings>;

/** A copy's URL without its login, by which messages and the stage name the database. Of its options, only the server's address stays. */
export function copyLabel({ url }: Pick<CopySettings, "url">): string {
  const [, scheme, rest = ""] = /^(\w+):\/\/(.*)$/s.exec(url) ?? [];
  // A password may have any character unescaped, and an option may have an @. So options begin only after a database.
  const [, beforeOptions, options] = /^(?:[^?]*@)?([^@/:?]*(?::\d+)?\/[^@/?]*)\?(\w+=.*)/s.exec(rest) ?? [];
  const address = options?.split("&").filter((option) => /^(host|port)=[^@]*$/.test(option)) ?? [];
  const place = beforeOptions ?? rest.replace(/^.*@/s, "").replace(/\?.*$/s, "");
  const query = address.length > 0 ? `?${address.join("&")}` : "";
  return `${scheme === "postgres" ? "postgresql" : scheme}://${place.replace(/\/$/, "")}${query}`;
}
