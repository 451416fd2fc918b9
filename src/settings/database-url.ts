import { StagemergeError } from "../model/errors.js";

/** The message does not quote the URL, which may hold a password. */
export function parseDatabaseUrl(text: string, passwordSetting = "`source.database.password`"): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  // An unescaped /, ? or # ends the host early, and the rest of the password would be taken for a path.
  if (url && !`${url.pathname}${url.search}${url.hash}`.includes("@")) return url;
  throw new StagemergeError("config", "The database URL is not of the form KIND://USER@HOST:PORT/NAME", {
    fix: `Give the password in ${passwordSetting}, where it needs no percent-encoding.`,
  });
}
