import { createInterface } from "node:readline";
import { StagemergeError } from "../model/errors.js";
import { terminal } from "./terminal.js";

/** Asks on standard error, and throws unless standard input answers yes. */
export async function confirm(question: string): Promise<void> {
  terminal.say(`${question} [y/N]`);
  const lines = createInterface({ input: process.stdin, terminal: false });
  const { value: answer = "" } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  if (!/^y(es)?$/i.test(answer.trim()))
    throw new StagemergeError("config", "Nothing was changed", { fix: "To go ahead, answer yes or add --yes." });
}
