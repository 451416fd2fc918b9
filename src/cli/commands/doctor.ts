import type { Command } from "commander";
import { StagemergeError } from "../../model/errors.js";
import type { Finding } from "../../model/finding.js";
import { CliCommand } from "../command.js";
import { print, printable } from "../output.js";
import { plural, terminal } from "../terminal.js";

const INDENT = `\n${" ".repeat(30)}`;

export const doctor = new CliCommand("doctor")
  .summary("check the settings and all that they name")
  .description(
    "Tries the stage, the engine, Redis and the sources, and says how to fix what fails. It removes its probes, and may run beside a worker.",
  )
  .option("--timeout <duration>", "how long each check may take", "2m")
  .option("--connector <places...>", "also check Debezium's or a Replicat's settings: files, or URLs of Kafka Connect")
  .option("--json", "print JSON")
  .examples("stagemerge doctor", "stagemerge doctor --connector http://connect:8083 --timeout 10m")
  .action(
    async (
      { timeout, connector, json }: { timeout: string; connector?: string[]; json?: boolean },
      command: Command,
    ) => {
      const { loadSettings } = await import("../../settings/load-settings.js");
      const { diagnose } = await import("../../app/doctor/doctor.js");
      const { config } = command.optsWithGlobals<{ config?: string }>();
      const findings = await diagnose(() => loadSettings(config), {
        timeoutMs: await parseTimeout(timeout),
        connectors: connector,
        onFinding: json ? undefined : (finding) => void print(describe(finding)),
      });
      if (json) await print(JSON.stringify({ findings }, null, 2));
      const { length: failed } = findings.filter(({ status }) => status === "failed");
      terminal.say(failed > 0 ? `${plural(failed, "check")} failed.` : "No check failed.");
      // A call that ran out of time may still be waiting, and would keep the process alive.
      process.stdout.write("", () => process.exit(failed > 0 ? 1 : 0));
    },
  );

async function parseTimeout(typed: string): Promise<number> {
  const { duration } = await import("../../settings/fields.js");
  const { data: millis = 0 } = duration.safeParse(typed);
  if (millis >= 1 && millis <= 86_400_000) return millis;
  throw new StagemergeError("config", `--timeout cannot be "${typed}"`, {
    fix: "Give a duration of up to a day, with its unit, such as 30s or 10m.",
  });
}

function describe({ status, check, message, fix }: Finding): string {
  const text = printable(fix ? `${message}\nFix: ${fix}` : message, "\n").replaceAll("\n", INDENT);
  return `${(status === "failed" ? "FAILED" : status).padEnd(9)}${check.padEnd(20)} ${text}`;
}
