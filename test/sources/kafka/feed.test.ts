import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import type { FeedOptions, Transaction } from "../../../src/app/feed/transaction.js";
import { DataStreamServer } from "../../support/data-stream.js";
import { hasKafka, type Message } from "../../support/kafka.js";
import { Lab } from "../../support/lab.js";
import { insert, until } from "../../support/worker.js";
import { kafka, reading, useKafka } from "./support.js";

const [FIRST, MIDDLE, LAST, ONLY] = [0, 1, 2, 3];

function change(id: number, xid: string, txind: number | undefined, partition = 0, fields: object = {}): Message {
  return { partition, value: insert(id, { xid, txind, ...fields }) };
}

async function first(count: number, lab: Lab, options: FeedOptions = {}): Promise<Transaction[]> {
  const transactions: Transaction[] = [];
  for await (const transaction of (await lab.open()).transactions(options)) {
    if (transactions.push(transaction) === count) break;
  }
  return transactions;
}

const outline = (transactions: Transaction[]) =>
  transactions.map(({ id, changes }) => `${id}: ${changes.map(({ after }) => after?.ID)}`);

const storedCheckpoint = (transactions: Transaction[]) => JSON.parse(JSON.stringify(transactions.at(-1)?.checkpoint));

describe.runIf(hasKafka)("transactions from Kafka", () => {
  useKafka();

  async function labOf(...messages: Message[]): Promise<Lab> {
    const topic = await kafka.createTopic(2);
    await kafka.send(topic, ...messages);
    return new Lab(reading(topic));
  }

  test("come whole, and a checkpoint leaves an unfinished one to be read again", async () => {
    const inOneMessage = [change(4, "c", FIRST), change(5, "c", LAST)]
      .map(({ value }) => JSON.stringify(value))
      .join("");
    const lab = await labOf(change(1, "a", FIRST), change(2, "b", ONLY, 1), change(3, "a", LAST), {
      value: inOneMessage,
    });
    const start = await first(1, lab);
    expect(outline(start)).toEqual(["b: 2"]);
    expect(outline(await first(2, lab, { after: storedCheckpoint(start) }))).toEqual(["a: 1,3", "c: 4,5"]);
  });

  test("hold only the chosen tables and columns", async () => {
    const other = { table: "SHOP.OTHER" };
    const row = { after: { ID: 2, PRICE: null, CARD: "4111" } };
    const lab = await labOf(
      change(1, "a", ONLY, 0, other),
      change(2, "b", FIRST, 0, row),
      change(3, "b", LAST, 0, other),
    );
    const [transaction] = await first(1, lab, { tables: { "shop.item": ["id", "PRICE", "UNSENT"] } });
    expect(transaction?.changes).toEqual([{ table: "SHOP.ITEM", operation: "insert", after: { ID: 2, PRICE: null } }]);
    expect(transaction).toMatchObject({ id: "b", committedAt: new Date("2026-03-01T09:00:03Z") });
  });

  test("are never given in part: not at the start, and not when the source starts one again", async () => {
    const cut = [change(2, "b", FIRST), change(3, "b", MIDDLE)];
    const lab = await labOf(change(1, "a", LAST), ...cut, ...cut, change(4, "b", LAST));
    expect(outline(await first(1, lab))).toEqual(["b: 2,3,4"]);
    expect(lab.events).toMatchObject([{ type: "notice", message: expect.stringContaining("its beginning is gone") }]);
  });

  test.each([
    ["does not say where", () => [change(1, "a", undefined)]],
    ["has no beginning", () => [change(1, "a", FIRST), change(2, "a", MIDDLE, 1), change(3, "a", LAST)]],
    ["has no end", () => [change(1, "a", FIRST), change(3, "b", ONLY)]],
    ["over the limit of 1000", () => [change(1, "a", FIRST), change(2, "a", LAST, 0, { filler: "x".repeat(1000) })]],
  ])("are refused: %s", async (problem, messages) => {
    await expect(first(1, await labOf(...messages()), { maxSize: 1000 })).rejects.toThrow(problem);
  });
});

test("transactions from a data stream", async () => {
  const stream = await DataStreamServer.start();
  const marks = [
    ["a", FIRST],
    ["a", LAST],
    ["b", ONLY],
  ];
  stream.append(
    marks.map(([xid, trans_ind], index) => ({ op_type: "INSERT", xid, trans_ind, after: { ID: index + 1 } })),
  );
  const lab = new Lab({ source: { dataStream: stream.settings } });
  const start = await first(1, lab);
  expect(outline(start)).toEqual(["a: 1,2"]);
  expect(outline(await first(1, lab, { after: storedCheckpoint(start) }))).toEqual(["b: 3"]);
});

test("the example prints exact prices, and stores its checkpoint", async () => {
  const stream = await DataStreamServer.start();
  stream.append([{ op_type: "INSERT", xid: "a", trans_ind: ONLY, after: { ID: 7, PRICE: 1 } }], (json) =>
    json.replace('"PRICE":1', '"PRICE":10.50'),
  );
  const lab = new Lab({ source: { dataStream: stream.settings } });
  await lab.open();
  const program = fileURLToPath(new URL("../../../examples/transactions.mjs", import.meta.url));
  const example = spawn(process.execPath, [program], { cwd: lab.folder });
  const output = text(example.stdout);
  await until(() => existsSync(join(lab.folder, "checkpoint.json"))).finally(() => example.kill());
  expect(await output).toBe("Transaction a\n  Item 7 now costs 10.50\n");
});
