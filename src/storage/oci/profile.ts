import { readFile } from "node:fs/promises";
import { codeOf, StagemergeError } from "../../model/errors.js";

const DEFAULT = "DEFAULT";
const FIX = "Run `oci setup config`, or paste the console's preview of an API key's configuration into that file.";

/** One profile of an OCI config file, with what it inherits from DEFAULT. No message quotes the file's secrets. */
export interface Profile {
  /** The profile and its file, for messages. */
  place: string;
  get(name: string): string | undefined;
  require(name: string): string;
  /** Whether `name` is set, and not by a more general profile than `other` is. */
  definedWith(name: string, other: string): boolean;
  /** The present text of the file that the entry names. */
  readFile(name: string): Promise<string>;
}

type Sections = Map<string, Map<string, string>>;

export async function readProfile(configFile: string | undefined, profileName = DEFAULT): Promise<Profile> {
  const file = configFile ?? (process.env.OCI_CONFIG_FILE || "~/.oci/config");
  const sections = await readSections(file);
  const own = sections.get(profileName);
  if (!own?.size) {
    const names = [...sections].filter(([, entries]) => entries.size > 0).map(([name]) => name);
    throw new StagemergeError("config", `The OCI config file ${file} has no profile ${profileName}`, {
      fix: names.length > 0 ? `Choose one of its profiles: ${names.join(", ")}.` : FIX,
    });
  }

  const place = `profile ${profileName} in ${file}`;
  const get = (name: string): string | undefined => {
    const value = own.get(name) ?? sections.get(DEFAULT)?.get(name);
    // The console's preview ends a line with "# TODO", which people leave in.
    return (name === "pass_phrase" ? value : value?.replace(/\s#.*/, "").trim()) || undefined;
  };
  const require = (name: string): string => {
    const value = get(name);
    if (value === undefined) throw new StagemergeError("config", `There is no ${name} in ${place}`, { fix: FIX });
    return value;
  };
  return {
    place,
    get,
    require,
    definedWith: (name, other) => get(name) !== undefined && (own.has(name) || !own.has(other)),
    // The path is left out of the message, since people paste the key itself there.
    readFile: (name) => readText(require(name), `the ${name} of ${place}`, `Set ${name} to a readable file's path.`),
  };
}

async function readSections(file: string): Promise<Sections> {
  const { default: sdk } = await import("oci-common");
  const text = await readText(file, `the OCI config file ${file}`, FIX);
  try {
    // Without a DEFAULT profile, the SDK would print a remark on standard output.
    return sdk.ConfigFileReader.parse(`[${DEFAULT}]\n${text}`, null).profileCredentials.configurationsByProfile;
  } catch {
    // The SDK's message quotes the line, which may be part of a key.
    throw new StagemergeError("config", `The OCI config file ${file} has a line that is not [PROFILE] or name=value`, {
      fix: FIX,
    });
  }
}

async function readText(path: string, what: string, fix: string): Promise<string> {
  const { default: sdk } = await import("oci-common");
  return readFile(sdk.ConfigFileReader.expandUserHome(path), "utf8").catch((error: unknown) => {
    const cause = codeOf(error) === "ENOENT" ? "there is no such file" : codeOf(error);
    throw new StagemergeError("config", `Cannot read ${what}: ${cause}`, { fix });
  });
}
