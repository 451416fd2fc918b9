import assert from "node:assert/strict";
import type { ParseReply } from "../children/parse.js";
import { Child } from "./child.js";
import type { Contender } from "./contender.js";

export const jsonParse: Contender = {
  name: "JSON.parse",
  async start({ workload }) {
    const child = Child.node<string[], ParseReply>("parse");
    const written = workload.batches.reduce((sum, size) => sum + size);
    return {
      load: async (files) => (await child.ask(files)).seconds,
      check: async () => assert.equal((await child.ask([])).records, written),
      close: () => child.close(),
    };
  },
};
