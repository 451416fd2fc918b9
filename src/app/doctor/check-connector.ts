import type { Finding } from "../../model/finding.js";
import { checkDebezium } from "../connector-config/check-debezium.js";
import { checkReplicat } from "../connector-config/check-replicat.js";
import { readConfigurations } from "../connector-config/read-configurations.js";
import type { CheckRunner } from "./check-runner.js";

const CHECK = "connector";
const FIX =
  "Give a connector's .json, .yaml or .properties file, a Replicat's .properties file, or the URL of Kafka Connect.";

/** Checks a Debezium connector or a Replicat for settings that damage data before it is sent. */
export async function checkConnector(runner: CheckRunner, place: string): Promise<void> {
  const shown = place.replace(/(?<=:\/\/).*@/, "");
  await runner.check(CHECK, FIX, async () => {
    const findings = (await readConfigurations(place)).flatMap((properties): Finding[] => {
      const name = properties.name ?? shown;
      const unsafe = checkDebezium(properties) ?? checkReplicat(properties);
      if (unsafe?.length === 0)
        return [{ check: CHECK, status: "ok", message: `${name}: its settings damage no data` }];
      return unsafe?.map((finding) => ({ ...finding, check: CHECK, message: `${name}: ${finding.message}` })) ?? [];
    });
    if (findings.length > 0) return findings;
    const message = `${shown} has neither a Debezium connector that stagemerge reads nor a Replicat`;
    return { status: "failed", message, fix: FIX };
  });
}
