import ms from "ms";
import { describePart, type PartHealth } from "../../app/health/health.js";
import type { TableStatus } from "../../app/operations/status.js";
import { withFix } from "../../model/errors.js";
import { CliCommand } from "../command.js";
import { print, printable, printList } from "../output.js";
import { plural, terminal } from "../terminal.js";

export const status = new CliCommand("status")
  .summary("show where each table stands, and what is down")
  .description(
    "Shows what each table has merged, what waits, when it was last found equal to its source, and why it is held or has drifted. It also shows what the workers have reported of themselves, their sources, the queue and the engines. It needs no worker and no engine.",
  )
  .option("--json", "print JSON")
  .examples("stagemerge status", "stagemerge status --json")
  .withStagemerge(async (stagemerge, { json }: { json?: boolean }) => {
    const { headline, parts, tables, slot } = await stagemerge.health();
    const consistency = tables.length > 0 ? await stagemerge.points() : undefined;
    if (json) {
      const health = { headline: headline.text, level: headline.level, parts };
      return print(JSON.stringify({ tables, slot: slot ?? undefined, health, consistency }, null, 2));
    }
    const services = parts.filter(({ kind }) => kind !== "table" && kind !== "copy");
    if (parts.length === 0) return terminal.say("Nothing is staged yet. Start with `stagemerge load FILE`.");
    // Without a worker or a trouble, the list of tables says it all.
    if (services.length > 0) await print(printable(headline.text));
    const stale = new Set(
      parts.filter(({ kind, state }) => kind === "table" && state === "stale").map(({ name }) => name),
    );
    if (services.length > 0 && tables.length > 0) await print("");
    if (tables.length > 0) await printTables(tables, stale);
    await printCopies(tables);
    await printServices(services);
    const { describeSnapshots } = await import("../../app/operations/only-snapshot.js");
    const remarks = [...services.flatMap(remarksOnService), ...tables.flatMap(remarksOn), ...describeSnapshots(tables)];
    const ofPoints = consistency ? (await import("../../app/points/point-status.js")).describePoints(consistency) : [];
    // A lost slot is the trouble of every table.
    for (const paragraph of new Set([...remarks, ...tables.flatMap(troublesOf), ...ofPoints]))
      await print(printable(`\n${paragraph}`, "\n"));
  });

async function printTables(tables: TableStatus[], stale: Set<string>): Promise<void> {
  const known =
    <Value>(figure: (table: TableStatus) => Value) =>
    (table: TableStatus) =>
      table.isDamaged ? undefined : figure(table);
  await printList("table", tables, {
    table: ["string", ({ table }) => table],
    state: ["string", ({ table, state }) => (stale.has(table) ? "stale" : state)],
    inserts: ["bigint", known(({ counts }) => counts.insert)],
    updates: ["bigint", known(({ counts }) => counts.update)],
    deletes: ["bigint", known(({ counts }) => counts.delete)],
    "missing rows": ["bigint", known(({ counts }) => counts.missing)],
    "pending batches": ["bigint", known(({ pendingBatches }) => pendingBatches)],
    lag: ["string", known(({ lagSeconds }) => lagText(lagSeconds))],
    "merged up to": ["string", ({ mergedUpTo }) => toSeconds(mergedUpTo)],
    "last merge": ["string", ({ lastMerge }) => toSeconds(lastMerge)],
    "found equal": ["string", ({ equalAt }) => toSeconds(equalAt)],
  });
}

async function printServices(services: PartHealth[]): Promise<void> {
  const parts = services.filter(({ kind }) => kind !== "discards" && kind !== "ddl");
  if (parts.length === 0) return;
  await print("");
  await printList("table", parts, {
    part: ["string", ({ kind }) => kind],
    name: ["string", ({ name }) => name],
    state: ["string", ({ state }) => state],
    since: ["string", ({ since }) => toSeconds(since)],
    "source last heard": ["string", ({ heardAt }) => toSeconds(heardAt ?? null)],
  });
}

function remarksOnService(part: PartHealth): string[] {
  const { kind, title, level, cause, fix, lastOutage } = part;
  if (cause) return [withFix({ message: kind === "slot" ? cause : `${describePart(part)}: ${cause}`, fix })];
  if (!lastOutage || level !== "ok") return [];
  const { from, to } = lastOutage;
  return [`The last outage of ${title} was from ${toSeconds(from)} to ${toSeconds(to)}: ${lastOutage.cause}`];
}

function toSeconds(time: string | null): string | undefined {
  return time?.replace(/\.\d+/, "");
}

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
  return troubles.flatMap((trouble) => (trouble ? withFix(trouble) : []));
}
