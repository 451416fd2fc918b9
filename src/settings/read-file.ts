import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import type { ConnectionOptions } from "node:tls";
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

/** `setting` is where the paths were given. */
export async function readTlsFiles(
  paths: Record<string, string | undefined>,
  folder: string,
  setting: string,
): Promise<ConnectionOptions> {
  const files: Record<string, Buffer> = {};
  for (const [name, path] of Object.entries(paths)) {
    if (path === undefined) continue;
    files[name] = await readFile(resolve(folder, path)).catch((cause: unknown) => {
      throw new StagemergeError("config", `Cannot read ${setting}.${name}: ${messageOf(cause)}`, {
        fix: "Give the path of a PEM file.",
      });
    });
  }
  return files;
}
