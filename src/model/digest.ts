import { createHash, randomBytes, subtle } from "node:crypto";

export function sha256(data: string | Uint8Array): string {
  return createHash("sha256").update(data).digest("hex");
}

/** The same, on another thread. */
export async function sha256OfFile(bytes: Uint8Array): Promise<string> {
  return Buffer.from(await subtle.digest("SHA-256", bytes as Uint8Array<ArrayBuffer>)).toString("hex");
}

/** Tells apart the files of writers that race for one number. */
export function attemptId(): string {
  return randomBytes(8).toString("hex");
}
