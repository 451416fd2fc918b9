import { expect, test } from "vitest";
import { DataStreamServer, type StreamChange } from "../support/data-stream.js";
import { DATA_STREAMS, type Fixture, recordsOf } from "./fixtures.js";
import { between, commitTime, STEPS, type Step } from "./story.js";
import { Upgraded } from "./upgraded.js";

/** The test server numbers its positions, so the same trail has the positions that the release saw. */
async function upgraded(fixture: Fixture) {
  const lab = new Upgraded(fixture);
  const server = await DataStreamServer.start();
  const positions: string[] = [];
  const read = async (steps: Step[], replayFrom: string | undefined) => {
    positions.push(...server.append(recordsOf(fixture, steps) as StreamChange[]));
    lab.settings.source = { dataStream: { ...server.settings, replayFrom } };
    await lab.runThrough(steps);
  };
  return { lab, server, positions, read };
}

const BEFORE_THE_LAST = between(undefined, "update 9 last");
const THE_LAST = between("update 9 last");

async function expectRemerges(lab: Upgraded): Promise<void> {
  await lab.remerge();
  await lab.expectRows("after a re-merge");
  await lab.remerge({ drop: true });
  await lab.expectRows("after the tables were dropped and rebuilt");
}

test("a stream resumes at its checkpoint, and a replay of what either version staged doubles nothing", async () => {
  const { lab, server, positions, read } = await upgraded(DATA_STREAMS.plain);
  await lab.expectRows("as the release left it");
  const staged = recordsOf(lab.fixture, lab.sent).length;
  await read(BEFORE_THE_LAST, undefined);
  expect(positions.slice(staged - 2, staged)).toContain(server.begins[0]);
  await lab.expectRows("after new records");
  await read(THE_LAST, "earliest");
  expect(server.begins).toContain("earliest");
  await lab.expectRows("after a replay");
  await expectRemerges(lab);
});

test("a replay from before the release's first run puts the missed changes first", async () => {
  const { lab, server, read } = await upgraded(DATA_STREAMS.lateStart);
  const firstStart = new Date(commitTime(2)).toISOString();
  await read(BEFORE_THE_LAST, firstStart);
  expect(server.begins.filter((begin) => Date.parse(begin) === commitTime(2))).toEqual([]);
  await read(THE_LAST, "earliest");
  await lab.expectRows("after a replay");
  await expectRemerges(lab);
});

test.for([DATA_STREAMS.earlyReplay, DATA_STREAMS.lateReplay])(
  "$name: a replay goes on where it was",
  async (fixture) => {
    const { lab, server, read } = await upgraded(fixture);
    await read(STEPS, "earliest");
    expect(server.begins).not.toContain("earliest");
    await lab.expectRows("after the replay");
    await expectRemerges(lab);
  },
);
