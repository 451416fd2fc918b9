import { afterAll, onTestFinished, vi } from "vitest";
import { type S3Server, startS3 } from "./s3.js";

/** Sets variables until the running test ends. */
export function useEnvironment(variables: Record<string, string | undefined>): void {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** A SeaweedFS for the tests of one file, started by the first that asks. */
export function s3ForFile(): () => Promise<S3Server> {
  let server: Promise<S3Server> | undefined;
  afterAll(async () => (await server)?.stop());
  return () => (server ??= startS3());
}
