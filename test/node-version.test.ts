import { readFileSync } from "node:fs";
import satisfies from "semver/functions/satisfies.js";
import { expect, test } from "vitest";

const read = (path: string) => readFileSync(new URL(`../${path}`, import.meta.url), "utf8");
const OLDEST = JSON.parse(read("package.json")).engines.node.replace(">=", "");

/** The Kafka client's own parts. They ask for Node 22, while the client supports Node 20 with them. */
const ASK_FOR_MORE_THAN_THEY_NEED = ["@platformatic/dynamic-buffer", "@platformatic/wasm-utils"];

test("the runtime dependencies accept the oldest Node that we do", () => {
  const { packages } = JSON.parse(read("package-lock.json"));
  const refusing = Object.entries<{ dev?: boolean; engines?: { node?: string } }>(packages)
    .filter(([, { dev, engines }]) => !dev && !satisfies(OLDEST, engines?.node ?? "*"))
    .map(([path]) => path.replace(/.*node_modules\//, ""));
  expect(refusing).toEqual(ASK_FOR_MORE_THAN_THEY_NEED);
});

test("the README and the Dockerfile name that Node", () => {
  expect(read("README.md")).toContain(`Node ${OLDEST} or later`);
  const tags = new Set(read("Dockerfile").match(/(?<=^FROM node:)[\d.]+/gm));
  // A tag with the major version alone is that version's latest release.
  expect([...tags]).toEqual([OLDEST.split(".")[0]]);
});
