import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { CLI } from "./support/cli.js";
import { scratchFolder } from "./support/scratch.js";

const PAGE = fileURLToPath(new URL("../docs/getting-started/tutorial.md", import.meta.url));

/** A block of commands, and the block of output that follows it. */
const STEP = /```sh\n([^`]*)```\n\n```text\n(.*?)```/gs;

/** Stands in for `npm link`, and sends both streams to one pipe, as a terminal shows them. */
const PREAMBLE = 'exec 2>&1; set -e; stagemerge() { "$NODE" "$CLI" "$@"; }';

// After a change of wording, `npx vitest run tutorial --update` writes the new output into the page.
test("the tutorial's commands print what the page shows", async () => {
  const folder = scratchFolder();
  const page = readFileSync(PAGE, "utf8");
  // Only the first block, which installs the command, is not run.
  expect(page.match(STEP)).toHaveLength(page.split("```sh\n").length - 2);

  const pageAsRun = page.replace(STEP, (step, commands: string, shown: string) => {
    const printed = run(commands, folder);
    if (withoutTimes(printed) === withoutTimes(shown)) return step;
    return `\`\`\`sh\n${commands}\`\`\`\n\n\`\`\`text\n${printed}\`\`\``;
  });
  await expect(pageAsRun).toMatchFileSnapshot(PAGE);
});

function run(commands: string, folder: string): string {
  const { stdout, status } = spawnSync("bash", ["-c", `${PREAMBLE}\n${commands}`], {
    cwd: folder,
    env: { ...process.env, NODE: process.execPath, CLI, NO_COLOR: "1" },
    encoding: "utf8",
    timeout: 60_000,
  });
  expect(status, `${commands}\n${stdout}`).toBe(/^Error: /m.test(stdout) ? 1 : 0);
  return stdout;
}

/** Masks what differs from run to run: the time of the last merge, and the lag with its padding. */
function withoutTimes(output: string): string {
  return output.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, "TIME").replace(/ +\d+s +/g, " LAG ");
}
