import type { VerifiedCopy } from "../../app/copies/verify-copies.js";
import type { Stagemerge } from "../../app/stagemerge.js";
import type { Difference } from "../../app/verify/verify.js";
import { DIFFERENCES_SHOWN, printDifferences } from "../differences.js";
import { type OutputFormat, print, printList } from "../output.js";
import { plural, terminal } from "../terminal.js";

/** The part of `verify` that compares copies with their tables. Returns whether there was any to compare. */
export async function verifyCopies(
  stagemerge: Stagemerge,
  pattern: string | undefined,
  { repair, format }: { repair?: boolean; format: OutputFormat },
): Promise<boolean> {
  const isOneTable = pattern !== undefined && !/[*?]/.test(pattern);
  const shown = new Map<string, Difference[]>();
  const { copies, skipped, errors } = await stagemerge.verifyCopies(pattern, {
    repair,
    async onDifference(difference, table, copy) {
      if (format === "jsonl") return print(JSON.stringify({ table, copy, ...difference }));
      const ofCopy = shown.get(copy) ?? [];
      if (isOneTable && ofCopy.length < DIFFERENCES_SHOWN) shown.set(copy, [...ofCopy, difference]);
    },
  });
  for (const [place, differences] of shown) {
    await print(`${place}:`);
    await printDifferences(differences, ["table", "copy"]);
  }
  if (format !== "jsonl" && copies.length > 0) {
    await printList("table", copies, {
      table: ["string", ({ table }) => table],
      copy: ["string", ({ place }) => place],
      result: ["string", resultOf],
      rows: ["bigint", ({ tableRows }) => tableRows],
      differing: ["bigint", ({ differingRows }) => differingRows],
    });
  }
  for (const { table, place } of skipped)
    terminal.say(`Skipped ${place}, as ${table} is dropped, a landing table, or has had no row yet.`);
  for (const error of errors) terminal.fail(error);
  for (const { table, place, differingRows } of copies.filter((copy) => resultOf(copy) === "differs")) {
    process.exitCode = 1;
    const advice = repair
      ? "It differs after a refill too, so a trigger or another writer changes it."
      : `\`stagemerge verify ${table} --copies --repair\` refills it.`;
    terminal.say(`${place} differs from ${table} in ${plural(differingRows, "row")}. ${advice}`);
  }
  return copies.length + errors.length > 0;
}

function resultOf({ differingRows, isRepaired }: VerifiedCopy): string {
  return differingRows === 0 ? "equal" : isRepaired ? "repaired" : "differs";
}
