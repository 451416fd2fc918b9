import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { openStage } from "../../../src/app/open-stage.js";
import { retryTransient } from "../../../src/model/retry.js";
import { createOciIdentity } from "../../support/oci-identity.js";
import { scratchFolder } from "../../support/scratch.js";
import { read, refusalOf } from "./support.js";

const PARAMETERS =
  "REPLICAT lake\nTARGETDB LIBFILE libggjava.so SET property=dirprm/r.properties\nMAP *.*, TARGET *.*;";
const PROPERTIES = `gg.handlerlist = files
gg.handler.unused.fileRollInterval=1h
gg.handler.files.fileRollInterval = 45s\t
gg.eventhandler.oci.bucketMappingTemplate=landing
gg.eventhandler.oci.compartmentID=ocid1.compartment.oc1..test
gg.eventhandler.jdbc.password=hunter2
`;
const engine = { url: "jdbc:hive2://127.0.0.1:10000" };

test("the roll interval is taken, and the embedded engine keeps its local stage", async () => {
  expect(await read(PARAMETERS, {}, PROPERTIES)).toMatchObject({
    stage: { rollInterval: 45_000, url: ".stagemerge" },
    notices: [],
  });
});

test("with an engine, the stage is in the Replicat's bucket, whose namespace its compartment gives", async () => {
  const asked: unknown[] = [];
  const server = createServer(({ url }, response) => {
    asked.push(url);
    const isKnown = url === "/n?compartmentId=ocid1.compartment.oc1..test";
    response.writeHead(isKnown ? 200 : 404, { "content-type": "application/json" }).end('"testspace"');
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const oci = { configFile: createOciIdentity(scratchFolder()).configFile, endpoint };
  const loaded = await read(PARAMETERS, { engine, oci }, PROPERTIES);
  expect(asked).toEqual([]);
  const ignore = (): void => {};
  const { settings } = await openStage(loaded, ignore, retryTransient(0, ignore));
  expect(settings.stage.url).toBe("oci://landing@testspace/stagemerge/lake");
});

test("what the user wrote wins", async () => {
  const { stage } = await read(PARAMETERS, { engine, stage: { url: "here", rollInterval: "1s" } }, PROPERTIES);
  expect(stage).toMatchObject({ url: "here", rollInterval: 1000 });
});

test("a missing properties file is noted, or refused if the stage's place depends on it", async () => {
  expect((await read(PARAMETERS)).notices).toEqual([expect.stringContaining("r.properties, which is not beside it")]);
  expect(await refusalOf(PARAMETERS, { engine })).toContain("Copy it there, or set `stage.url`");
});

test.each([
  ["gg.handler.files.fileRollInterval=45", "r.properties:7: gg.handler.files.fileRollInterval is not a duration"],
  ["gg.eventhandler.oci.bucketMappingTemplate=${tableName}", "does not name one bucket"],
  ["gg.eventhandler.two.bucketMappingTemplate=other", "differs from the one at r.properties:4"],
  ["gg.contentreplaceregex=hunter2", "r.properties:7: gg.contentreplaceregex would change the data"],
])("refuses %s", async (line, message) => {
  const refusal = await refusalOf(PARAMETERS, { engine }, PROPERTIES + line);
  expect(refusal).toContain(message);
  expect(refusal).not.toContain("hunter2");
});

test("refuses properties that are not UTF-8, at their line", async () => {
  const latin1 = Buffer.from(`${PROPERTIES}gg.handler.files.format.insertOpKey=Ä`, "latin1");
  expect(await refusalOf(PARAMETERS, {}, latin1)).toContain("r.properties:7: the text is not UTF-8");
});
