import { createHash, randomBytes, subtle } from "node:crypto";

export function sha256(data: string | Uint8Array): string {
  return createHash("sha256").update(data).digest("hex");
}

/** Like `sha256`, but on another thread, so that a large file does not block the process. */
export async function sha256InBackground(bytes: Uint8Array): Promise<string> {
  return Buffer.from(await subtle.digest("SHA-256", bytes as Uint8Array<ArrayBuffer>)).toString("hex");
}

/** A random id that keeps apart the files of writers that race for one number. */
export function attemptId(): string {
  return randomBytes(8).toString("hex");
}
