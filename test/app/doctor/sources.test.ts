import { expect, test } from "vitest";
import { DataStreamServer } from "../../support/data-stream.js";
import { freePort } from "../../support/free-port.js";
import { Lab } from "../../support/lab.js";
import { examine } from "./support.js";

test("a data stream passes, and fails with a wrong password, which is not shown", async () => {
  const { settings } = await DataStreamServer.start();
  const good = await examine(new Lab({ source: { dataStream: settings } }));
  expect(good.checks).toContain("data stream");
  expect(Object.values(good.troubles)).not.toContain("failed");
  const bad = await examine(new Lab({ source: { dataStream: { ...settings, password: "hunter2" } } }));
  expect(bad.troubles).toEqual({ "data stream": "failed" });
  expect(bad.text).not.toContain("hunter2");
});

// test/sources/kafka has the cases that need a broker.
test("a Kafka broker that is down fails, without its password", async () => {
  const sasl = { username: "ada", password: "hunter2" };
  const kafka = { brokers: `127.0.0.1:${await freePort()}`, topics: "shop", sasl };
  const { troubles, text } = await examine(new Lab({ source: { kafka } }));
  expect(troubles).toEqual({ kafka: "failed" });
  expect(text).toContain(kafka.brokers);
  expect(text).not.toContain("hunter2");
});
