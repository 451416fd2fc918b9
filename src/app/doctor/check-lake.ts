import { messageOf } from "../../model/errors.js";
import { lakeFolder } from "../../settings/local-path.js";
import type { Settings } from "../../settings/settings.js";
import type { CheckRunner } from "./check-runner.js";
import { openProbePlace } from "./probe-place.js";

export async function checkLake(runner: CheckRunner, settings: Settings): Promise<void> {
  const fix = "Set `lake` to a folder on a local disk, or a bucket, that this user may write to.";
  await runner.check("lake", fix, async () => {
    const folder = lakeFolder(settings) ?? settings.lake;
    const { store, tidy } = await openProbePlace(folder, settings);
    try {
      await store.putIfAbsent("probe", Buffer.from("probe"));
      await store.delete("probe");
      return `The embedded engine can write to ${folder}`;
    } catch (error) {
      // The store's own fix names `stage.url`.
      return { status: "failed", message: messageOf(error), fix, cause: error };
    } finally {
      await tidy();
    }
  });
}
