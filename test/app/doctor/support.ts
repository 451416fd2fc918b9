import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { diagnose } from "../../../src/app/doctor/doctor.js";
import { loadSettings } from "../../../src/settings/load-settings.js";
import type { Lab } from "../../support/lab.js";

/** The findings for the lab's settings. `troubles` has the status of each check that is not ok. */
export async function examine({ folder, settings }: Lab, timeoutMs = 600_000) {
  const file = join(folder, "stagemerge.yaml");
  writeFileSync(file, JSON.stringify(settings));
  const findings = await diagnose(() => loadSettings(file), { timeoutMs });
  const bad = findings.filter(({ status }) => status !== "ok");
  for (const { fix } of bad) expect(fix).toBeTruthy();
  return {
    checks: findings.map(({ check }) => check),
    troubles: Object.fromEntries(bad.map(({ check, status }) => [check, status])),
    text: findings.map(({ message, fix }) => `${message} ${fix ?? ""}`).join("\n"),
  };
}
