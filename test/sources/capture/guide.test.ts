import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { CLI } from "../../support/cli.js";
import { hasPostgres } from "../../support/postgres.js";
import { scratchFolder } from "../../support/scratch.js";
import { until } from "../../support/worker.js";
import { captureLabs } from "./support.js";

const GUIDE = readFileSync(new URL("../../../docs/how-to/postgresql.md", import.meta.url), "utf8");

function block(language: string, index: number): string[] {
  return [...GUIDE.matchAll(new RegExp(`\`\`\`${language}\n([^\`]*)\n\`\`\``, "g"))][index]?.[1]?.split("\n") ?? [];
}

describe.skipIf(!hasPostgres)("the guide to PostgreSQL", { timeout: 120_000 }, () => {
  const labWith = captureLabs();

  test("its three commands give live tables, with the rights that it names, and one more removes the slot", async () => {
    const lab = await labWith(`
      CREATE ROLE shop_owner; CREATE TABLE item (id int PRIMARY KEY, name text); INSERT INTO item VALUES (1, 'lamp');
      ALTER TABLE item OWNER TO shop_owner`);
    const url = new URL(lab.url.replace("postgres@", "lake@"));
    const folder = scratchFolder();
    const start = (line = "") => {
      const command = line
        .replace(/^stagemerge/, 'exec "$NODE" "$CLI"')
        .replace("postgresql://lake@db.example.com/shop", url.href);
      const env = { ...process.env, NODE: process.execPath, CLI };
      const child = spawn("bash", ["-c", `${command} 2>&1`], { cwd: folder, env });
      onTestFinished(() => void child.kill("SIGKILL"));
      const ended = Promise.all([text(child.stdout), once(child, "close")]);
      return { child, ended: ended.then(([output, [code]]) => ({ output, code })) };
    };
    const output = async (line?: string): Promise<string> => {
      const { output, code } = await start(line).ended;
      expect(code, output).toBe(0);
      return output;
    };
    await lab.sql(...block("sql", 0).map((line) => line.replace("DATABASE shop", `DATABASE ${url.pathname.slice(1)}`)));

    const [init, run, query, ...more] = block("sh", 0);
    expect(more).toEqual([]);
    await output(init);
    expect(readdirSync(folder)).toEqual(["stagemerge.yaml"]);
    // Tests run side by side, and cannot all have the status page's port.
    appendFileSync(join(folder, "stagemerge.yaml"), 'monitor: { port: "off" }\n');
    const worker = start(run);
    await until(async () => expect(await output(query)).toContain("lamp"));
    await lab.sql("ALTER TABLE item ADD price int DEFAULT 25; UPDATE item SET name = 'desk'");
    await until(async () => expect(await output(query)).toMatch(/desk.* 25/));
    const masked = (line = ""): string => line.replace(/[\d.]+ MB/, "").replace(/stagemerge_\w+/, "");
    expect(masked(await output("stagemerge status"))).toContain(masked(block("text", 0)[0]));

    worker.child.kill("SIGINT");
    expect(await worker.ended).toMatchObject({ code: 0 });
    await output(block("sh", 1)[0]);
    expect([await lab.slot(), await lab.sql("SELECT FROM pg_publication")]).toEqual([undefined, []]);
  });
});
