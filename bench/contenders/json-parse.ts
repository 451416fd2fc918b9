import assert from "node:assert/strict";
import type { ParseReply } from "../children/parse.js";
import type { Dataset } from "../dataset.js";
import { changeCount } from "../workload/history.js";
import { Child } from "./child.js";
import type { Contender } from "./contender.js";

export const jsonParse: Contender = {
  name: "JSON.parse",
  async start({ workload }) {
    const child = Child.node<string[], ParseReply>("parse");
    return {
      load: async (files) => (await child.ask(files)).seconds,
      check: async () => assert.equal((await child.ask([])).records, changeCount(workload)),
      close: () => child.close(),
    };
  },
};

/** Parses all batches in a new process. */
export async function parseAfresh({ workload, files }: Dataset): Promise<ParseReply> {
  const child = Child.node<string[], ParseReply>("parse");
  const reply = await child.ask(files).finally(() => child.close());
  assert.equal(reply.records, changeCount(workload));
  return reply;
}
