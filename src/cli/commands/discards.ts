import type { Stagemerge } from "../../app/stagemerge.js";
import { StagemergeError } from "../../model/errors.js";
import type { Discard } from "../../pipeline/stage/discards.js";
import { CliCommand } from "../command.js";
import { formatOption, type OutputFormat, print, printList } from "../output.js";
import { plural, terminal } from "../terminal.js";

const GROUPS = "only these groups of discards";

const list = new CliCommand("list")
  .description("list the discards with their causes")
  .addOption(formatOption())
  .withStagemerge((stagemerge, { format }: { format: OutputFormat }) =>
    printList(format, discardsOf(stagemerge, []), {
      id: ["string", ({ id }) => id],
      place: ["string", ({ place }) => place],
      cause: ["string", ({ cause }) => cause],
      ...(format === "jsonl" && { record: ["string", ({ record }) => record] }),
    }),
  );

const exportRecords = new CliCommand("export")
  .description("print the records, to be fixed and loaded again")
  .argument("[ids...]", GROUPS)
  .withStagemerge(async (stagemerge, ids: string[]) => {
    for await (const { record, place } of discardsOf(stagemerge, ids)) {
      if (record !== undefined) await print(record);
      else terminal.say(`${place} was not kept: take it from the source.`);
    }
  });

const clear = new CliCommand("clear")
  .description("delete discards that have been dealt with")
  .argument("<ids...>", GROUPS)
  .withStagemerge(async (stagemerge, ids: string[]) => {
    let count = 0;
    for await (const _discard of discardsOf(stagemerge, ids)) count++;
    for (const id of ids) await stagemerge.clearDiscards(id);
    terminal.say(`Deleted ${plural(count, "discard")}.`);
  });

export const discards = new CliCommand("discards")
  .summary("list, export or clear the records that were set aside")
  .description("Bad records, released records and aborted DDL are kept with their causes until they are cleared.")
  .addCommand(list, { isDefault: true })
  .addCommand(exportRecords)
  .addCommand(clear)
  .examples(
    "stagemerge discards",
    "stagemerge discards export > fix.jsonl",
    "stagemerge load fix.jsonl",
    "stagemerge discards clear 3f9a1c0b77de",
  );

async function* discardsOf(stagemerge: Stagemerge, ids: string[]): AsyncIterable<Discard & { id: string }> {
  const unseen = new Set(ids);
  for await (const { id, discards } of stagemerge.discards()) {
    if (ids.length === 0 || unseen.delete(id)) for (const discard of discards) yield { id, ...discard };
  }
  if (unseen.size > 0)
    throw new StagemergeError("config", `No discards have the id ${[...unseen].join(", ")}`, {
      fix: "`stagemerge discards` lists them.",
    });
}
