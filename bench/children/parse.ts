import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import { type Timing, timingOf } from "../contenders/contender.js";

export interface ParseReply extends Timing {
  records: number;
}

async function countRecords(file: string): Promise<number> {
  let records = 0;
  let rest = "";
  for await (const chunk of createReadStream(file, { encoding: "utf8", highWaterMark: 1 << 20 })) {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop() as string;
    for (const line of lines) if (JSON.parse(line)) records++;
  }
  return records;
}

let records = 0;
for await (const line of createInterface(process.stdin)) {
  const timing = await timingOf(async () => {
    for (const file of JSON.parse(line)) records += await countRecords(file);
  });
  console.log(JSON.stringify({ ...timing, records } satisfies ParseReply));
}
