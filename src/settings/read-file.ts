import { readFile } from "node:fs/promises";
import { messageOf, StagemergeError } from "../model/errors.js";
import { readTextFile } from "../model/values/text.js";

/** Reads a YAML or parameter file. `shown` is its name in the error, as the user wrote it. */
export function readSettingsFile(path: string, shown: string, fix: string): Promise<string> {
  return readTextFile(path).catch((cause: unknown) => {
    throw new StagemergeError("config", `Cannot read ${shown}: ${messageOf(cause)}`, { fix, cause });
  });
}

export function readCertificates(path: string): Promise<Buffer> {
  return readFile(path).catch((cause: unknown) => {
    throw new StagemergeError("config", `Cannot read the certificates in ${path}: ${messageOf(cause)}`, {
      fix: "Give `ca` the path of a PEM file.",
    });
  });
}
