import ms from "ms";
import type { TableStatus } from "../../app/operations/status.js";
import { CliCommand } from "../command.js";
import { print, printable, printList } from "../output.js";
import { plural, terminal } from "../terminal.js";

export const status = new CliCommand("status")
  .summary("show where each table stands")
  .description(
    "Shows what each table has merged, what waits, when it was last found equal to its source, and why it is held or has drifted. It reads the stage alone, but asks the source about capture's slot.",
  )
  .option("--json", "print JSON")
  .examples("stagemerge status", "stagemerge status --json")
  .withStagemerge(async (stagemerge, { json }: { json?: boolean }) => {
    const [tables, slot] = await Promise.all([stagemerge.status(), stagemerge.slotStatus()]);
    if (json) return print(JSON.stringify({ tables, slot: slot ?? undefined }, null, 2));
    const ofSlot = slot ? [(await import("../../app/capture/slot-status.js")).describeSlot(slot)] : [];
    if (tables.length === 0 && slot) return print(printable(ofSlot.join(), "\n"));
    if (tables.length === 0) return terminal.say("Nothing is staged yet. Start with `stagemerge load FILE`.");
    await printList("table", tables, {
      table: ["string", ({ table }) => table],
      state: ["string", ({ state }) => state],
      inserts: ["bigint", ({ counts }) => counts.insert],
      updates: ["bigint", ({ counts }) => counts.update],
      deletes: ["bigint", ({ counts }) => counts.delete],
      "missing rows": ["bigint", ({ counts }) => counts.missing],
      "pending batches": ["bigint", ({ pendingBatches }) => pendingBatches],
      lag: ["string", ({ lagSeconds }) => lagText(lagSeconds)],
      "merged up to": ["string", ({ mergedUpTo }) => mergedUpTo?.replace(/\.\d+/, "")],
      "last merge": ["string", ({ lastMerge }) => lastMerge?.replace(/\.\d+/, "")],
      "found equal": ["string", ({ equalAt }) => equalAt?.replace(/\.\d+/, "")],
    });
    await printCopies(tables);
    const { describeSnapshots } = await import("../../app/operations/only-snapshot.js");
    const remarks = [...ofSlot, ...tables.flatMap(remarksOn), ...describeSnapshots(tables)];
    // A lost slot is the trouble of every table.
    for (const paragraph of new Set([...remarks, ...tables.flatMap(troublesOf)]))
      await print(printable(`\n${paragraph}`, "\n"));
  });

async function printCopies(tables: TableStatus[]): Promise<void> {
  const copies = tables.flatMap(({ table, copies }) => copies.map((copy) => ({ table, ...copy })));
  if (copies.length === 0) return;
  await print("");
  await printList("table", copies, {
    "copy of": ["string", ({ table }) => table],
    database: ["string", ({ database }) => database],
    target: ["string", ({ target }) => target],
    state: ["string", ({ state }) => state],
    "pending plans": ["bigint", ({ pendingPlans }) => pendingPlans],
    lag: ["string", ({ lagSeconds }) => lagText(lagSeconds)],
  });
}

function lagText(seconds: number): string {
  return ms(seconds * 1000).replace(/^0ms$/, "0s");
}

function remarksOn({ table, otherWriter: write, repairedRows, ended, risks }: TableStatus): string[] {
  const remarks = [
    write && `Another writer changed ${table} (${write.operation}, version ${write.version}).`,
    repairedRows > 0 && `Comparisons with the source have repaired ${plural(repairedRows, "row")} of ${table}.`,
    ended && (ended.includes(table) ? ended : `${table} has ended: ${ended}`),
  ];
  return [...remarks.filter((remark) => typeof remark === "string"), ...risks];
}

function troublesOf({ hold, doubt, drift, copies }: TableStatus): string[] {
  const keys = drift?.keys.length ? `\nExample keys: ${printable(drift.keys.join("; "))}` : "";
  const troubles = [
    hold ?? doubt,
    drift && { ...drift, message: drift.message + keys },
    ...copies.map(({ problem }) => problem),
  ];
  return troubles.flatMap((trouble) => (trouble ? `${trouble.message}\nFix: ${trouble.fix}` : []));
}
