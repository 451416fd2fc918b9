import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { inject, onTestFinished, vi } from "vitest";
import { S3Relay } from "./s3-relay.js";
import { type S3Server, s3At } from "./s3-server.js";

/** Sets variables until the running test ends. */
export function useEnvironment(variables: Record<string, string | undefined>): void {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** The SeaweedFS that all suites share, and that the shared Spark reads. Keep to a `newUrl()` of your own. */
export async function sharedS3(): Promise<Omit<S3Server, "stop">> {
  const answer = await text(connect(inject("s3StarterPort"), "127.0.0.1"));
  if (!answer.startsWith("http:")) throw new Error(answer);
  return s3At(answer);
}

/** A new place on the shared server. Until the test ends, this process and its children reach it through `relay`. */
export async function s3Place(): Promise<{ url: string; relay: S3Relay }> {
  const server = await sharedS3();
  const relay = await S3Relay.start(server);
  onTestFinished(() => relay.stop());
  useEnvironment(relay.env);
  return { url: server.newUrl(), relay };
}
