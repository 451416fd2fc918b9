// Spark's history shows no fences, so either engine also writes a commit's fence into its `userMetadata`.
import type { Fence } from "./engine.js";

const LABEL = "stagemerge txnAppId=";
const LABELLED_FENCE = new RegExp(`^${LABEL}(.+) txnVersion=(\\d+)$`);

export function labelOf({ appId, version }: Fence): string {
  return `${LABEL}${appId} txnVersion=${version}`;
}

export function fenceIn(label: string): Fence | undefined {
  const [, appId, version] = LABELLED_FENCE.exec(label) ?? [];
  return appId === undefined ? undefined : { appId, version: Number(version) };
}
