import type { Command } from "commander";
import { StagemergeError, withFix } from "../../model/errors.js";
import type { Finding } from "../../model/finding.js";
import { CliCommand } from "../command.js";
import { print, printable } from "../output.js";
import { plural, terminal } from "../terminal.js";

interface Options {
  timeout: string;
  connector?: string[];
  report?: string | true;
  json?: boolean;
}

const REPORT_FILE = "stagemerge-report.json";
const INDENT = `\n${" ".repeat(30)}`;

export const doctor = new CliCommand("doctor")
  .summary("check the settings and all that they name")
  .description(
    "Tries the stage, the engine, Redis and the sources, and says how to fix what fails. It removes its probes, and may run beside a worker.",
  )
  .option("--timeout <duration>", "how long each check may take", "2m")
  .option("--connector <places...>", "also check Debezium's or a Replicat's settings: files, or URLs of Kafka Connect")
  .option("--report [file]", `also write the versions and results, without secrets, to a file (${REPORT_FILE})`)
  .option("--json", "print JSON")
  .examples(
    "stagemerge doctor",
    "stagemerge doctor --report",
    "stagemerge doctor --connector http://connect:8083 --timeout 10m",
  )
  .action(async ({ timeout, connector, report: given, json }: Options, command: Command) => {
    const { loadSettings } = await import("../../settings/load-settings.js");
    const { diagnose } = await import("../../app/doctor/doctor.js");
    const { config } = command.optsWithGlobals<{ config?: string }>();
    const { Report } = await import("../../app/doctor/report.js");
    const { writeReport } = await import("../../app/doctor/report-file.js");
    const timeoutMs = await parseTimeout(timeout);
    const [report, file] = [new Report(), given === true ? REPORT_FILE : given];
    // The checks take minutes, so a file that cannot be written is found out first.
    if (file !== undefined) await writeReport(file, report);
    const stop = new AbortController();
    process.once("SIGINT", () => {
      terminal.say("Removing the probes once this check has ended. Another Ctrl-C leaves them.");
      stop.abort();
    });
    const findings = await diagnose(() => loadSettings(config), {
      timeoutMs,
      report,
      signal: stop.signal,
      connectors: connector,
      onFinding: json ? undefined : (finding) => void print(describe(finding)),
    });
    if (json) await print(JSON.stringify({ findings }, null, 2));
    const { length: failed } = findings.filter(({ status }) => status === "failed");
    if (stop.signal.aborted) terminal.say("Stopped before all was checked.");
    else terminal.say(failed > 0 ? `${plural(failed, "check")} failed.` : "No check failed.");
    if (file !== undefined) {
      await writeReport(file, report);
      terminal.say(`The report is in ${file}. It has no secret, no name and no row value.`);
    }
    // A call that ran out of time may still be waiting, and would keep the process alive.
    process.stdout.write("", () => process.exit(stop.signal.aborted ? 130 : Math.min(failed, 1)));
  });

async function parseTimeout(typed: string): Promise<number> {
  const { duration } = await import("../../settings/fields.js");
  const { data: millis = 0 } = duration.safeParse(typed);
  if (millis >= 1 && millis <= 86_400_000) return millis;
  throw new StagemergeError("config", `--timeout cannot be "${typed}"`, {
    fix: "Give a duration of up to a day, with its unit, such as 30s or 10m.",
  });
}

function describe({ status, check, message, fix }: Finding): string {
  const text = printable(withFix({ message, fix }), "\n").replaceAll("\n", INDENT);
  return `${(status === "failed" ? "FAILED" : status).padEnd(9)}${check.padEnd(20)} ${text}`;
}
