import { StagemergeError } from "../../model/errors.js";

/** The values of the `mysql` client's `--ssl-mode`. */
const SSL_MODES = ["disabled", "preferred", "required", "verify_ca", "verify_identity"] as const;

export interface MysqlTls {
  mode: (typeof SSL_MODES)[number];
  /** The file of the certificate authority, in place of those that Node trusts. */
  caFile?: string;
}

const FIX = `Write it as in ?ssl-mode=verify_identity&ssl-ca=/path/ca.pem. The modes are ${SSL_MODES.join(", ")}.`;

/** Reads a URL's parameters. One that is misspelled is refused, as ignoring it could leave the connection unprotected. */
export function tlsOf({ searchParams }: URL): MysqlTls {
  const refuse = (cause: string): never => {
    throw new StagemergeError("config", `The database URL ${cause}`, { fix: FIX });
  };
  if ([...searchParams.keys()].some((name) => name !== "ssl-mode" && name !== "ssl-ca"))
    refuse("has a parameter other than ssl-mode and ssl-ca");
  const caFile = searchParams.get("ssl-ca") ?? undefined;
  const given = searchParams.get("ssl-mode")?.toLowerCase() ?? (caFile === undefined ? "preferred" : "verify_identity");
  const mode = SSL_MODES.find((one) => one === given) ?? refuse("has an unknown ssl-mode");
  if (caFile !== undefined && !mode.startsWith("verify")) refuse(`has ssl-ca, which the mode ${mode} would not check`);
  return { mode, caFile };
}
