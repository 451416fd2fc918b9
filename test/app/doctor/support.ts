import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { diagnose } from "../../../src/app/doctor/doctor.js";
import { Report } from "../../../src/app/doctor/report.js";
import { loadSettings } from "../../../src/settings/load-settings.js";
import type { Lab } from "../../support/lab.js";

/** The findings for the lab's settings. `troubles` has the status of each check that is neither ok nor skipped. */
export async function examine({ folder, settings }: Lab, timeoutMs = 600_000, tableChecks?: string[]) {
  const file = join(folder, "stagemerge.yaml");
  writeFileSync(file, JSON.stringify(settings));
  const report = new Report();
  const findings = await diagnose(() => loadSettings(file), { timeoutMs, tableChecks, report });
  const bad = findings.filter(({ status }) => status !== "ok" && status !== "skipped");
  for (const { fix } of bad) expect(fix).toBeTruthy();
  return {
    checks: findings.flatMap(({ check, status }) => (status === "skipped" ? [] : check)),
    skipped: findings.flatMap(({ check, status }) => (status === "skipped" ? check : [])),
    ways: Object.fromEntries(findings.flatMap(({ check, way }) => (way ? [[check, way]] : []))),
    report: JSON.parse(JSON.stringify(report)),
    troubles: Object.fromEntries(bad.map(({ check, status }) => [check, status])),
    text: findings.map(({ message, fix }) => `${message} ${fix ?? ""}`).join("\n"),
  };
}
