import { messageOf } from "../../model/errors.js";
import type { Store } from "../../model/store.js";
import { localFolder } from "../../settings/local-path.js";
import type { Settings } from "../../settings/settings.js";
import { openBucket } from "../../storage/stores/open-store.js";
import { openStage } from "../open-stage.js";
import type { CheckRunner, Outcome } from "./check-runner.js";
import { openProbePlace, type ProbePlace } from "./probe-place.js";

const PROBE = "rights/probe";
const FIRST = Buffer.from("first");

const AFTER_WRITE = ["stage read", "stage create-only", "stage list", "stage delete"];

const FIX_URL =
  "Check `stage.url`, the network, and the `oci` settings or the AWS variables. docs/how-to/aidp.md and s3.md list the rights.";
const FIX_STORE = "Point `stage.url` at a local folder or straight at a bucket, with no cache or proxy between.";

/** Checks the stage. If it can be used, returns a place in it for more probes. */
export async function checkStage(runner: CheckRunner, settings: Settings): Promise<ProbePlace | undefined> {
  const { url } = settings.stage;
  let place: ProbePlace | undefined;
  await runner.check("stage", FIX_URL, async () => {
    place = await openProbePlace(url, settings);
    return localFolder(url, settings) ?? url;
  });
  if (!place) return void runner.skip(["stage write", ...AFTER_WRITE, "binding"], "stage");
  const rest = [...(localFolder(url, settings) === undefined ? ["expiry rules"] : []), "binding"];
  const hasRights = await checkRights(runner, place.store);
  await place.tidy();
  if (!hasRights) return void runner.skip(rest, runner.findings.find(({ status }) => status === "failed")?.check ?? "");
  if (rest.includes("expiry rules")) await runner.check("expiry rules", FIX_URL, () => checkExpiry(settings));
  await runner.check("binding", FIX_URL, () => checkBinding(settings));
  return place;
}

async function checkRights(runner: CheckRunner, store: Store): Promise<boolean> {
  const expect = (check: string, good: string, bad: string, holds: () => Promise<boolean>): Promise<boolean> =>
    runner.check(`stage ${check}`, FIX_URL, async () =>
      (await holds()) ? good : { status: "failed", message: bad, fix: FIX_STORE },
    );
  const isListed = async (): Promise<boolean> => {
    for await (const path of store.list("rights")) if (path === PROBE) return true;
    return false;
  };
  const isKept = async (): Promise<boolean> => (await store.get(PROBE))?.equals(FIRST) === true;

  if (!(await expect("write", "Wrote a probe", "A new name is taken", () => store.putIfAbsent(PROBE, FIRST)))) {
    // The write may have taken effect, and only its reply been lost.
    await runner.withTimeout(() => store.delete(PROBE)).catch(() => {});
    runner.skip(AFTER_WRITE, "stage write");
    return false;
  }
  const isRead = await expect("read", "Read it back", "The probe does not read as it was written", isKept);
  if (!isRead) runner.skip(["stage create-only"], "stage read");
  const passed = [
    isRead &&
      (await expect("create-only", "A second write was refused", "A second write replaced the probe", async () => {
        return !(await store.putIfAbsent(PROBE, Buffer.from("second"))) && isKept();
      })),
    await expect("list", "Found it in a listing", "A listing lacks the probe", isListed),
    await runner.check("stage delete", FIX_URL, () => store.delete(PROBE).then(() => "Deleted it")),
  ];
  return !passed.includes(false);
}

async function checkExpiry(settings: Settings): Promise<Outcome> {
  const store = await openBucket(settings.stage.url, settings);
  return store.expiryRules().then(
    (rules): Outcome =>
      rules.length === 0
        ? "No lifecycle rule deletes or archives the stage"
        : {
            status: "failed",
            message: `These lifecycle rules would delete or archive checkpoints and unmerged batches: ${rules.join(", ")}`,
            fix: "Disable them, or exclude the stage's prefix from them. `stage.retention` removes what is no longer needed.",
          },
    // A worker runs without this right.
    (error: unknown): Outcome => ({
      status: "warning",
      message: messageOf(error),
      cause: error,
      fix: "Allow this user to read buckets (on S3, s3:GetLifecycleConfiguration), or see in the console that no lifecycle rule covers the stage.",
    }),
  );
}

async function checkBinding(settings: Settings): Promise<Outcome> {
  const { stage, binding } = await openStage(settings);
  await binding.check();
  const { number } = await stage.newest();
  return number === 0 ? "The stage is new" : `The stage is at batch ${number}, and merges into this engine`;
}
