import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { init } from "../../../src/app/init/init.js";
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

    const [setUp, run, query, ...more] = block("sh", 0);
    expect(more).toEqual([]);
    await output(setUp);
    expect(readdirSync(folder)).toEqual(["stagemerge.yaml"]);
    // Tests run side by side, and cannot all have the status page's port.
    appendFileSync(join(folder, "stagemerge.yaml"), 'monitor: { port: "off" }\n');
    const worker = start(run);
    await until(async () => expect(await output(query)).toContain("lamp"));
    await lab.sql("ALTER TABLE item ADD price int DEFAULT 25; UPDATE item SET name = 'desk'");
    await until(async () => expect(await output(query)).toMatch(/desk.* 25/));
    const masked = (line = ""): string => line.replace(/[\d.]+ MB/, "").replace(/stagemerge_\w+/g, "");
    expect(masked(await output("stagemerge status"))).toContain(masked(block("text", 0)[0]));

    worker.child.kill("SIGINT");
    expect(await worker.ended).toMatchObject({ code: 0 });
    await output(block("sh", 1)[0]);
    expect([await lab.slot(), await lab.sql("SELECT FROM pg_publication")]).toEqual([undefined, []]);
  });

  test("a table with row-level security is not loaded in part, and the fix lets it load", async () => {
    const lab = await labWith(`
      CREATE ROLE tenant LOGIN; CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (1), (2);
      GRANT SELECT ON item TO tenant; ALTER TABLE item ENABLE ROW LEVEL SECURITY; CREATE POLICY one ON item USING (id = 1)`);
    lab.settings.source = { database: { url: lab.url.replace("postgres@", "tenant@") } };
    const load = async () => (await lab.use((stagemerge) => stagemerge.snapshot())).errors;
    expect(await load()).toMatchObject([{ fix: expect.stringContaining("`ALTER ROLE user BYPASSRLS`") }]);
    await lab.sql("ALTER ROLE tenant BYPASSRLS");
    expect(await load()).toEqual([]);
    await lab.expectEqual("item");
  });

  test("init names the tables that the user cannot capture, and asks for a password that it lacks", async () => {
    const lab = await labWith(`
      CREATE ROLE guest LOGIN REPLICATION PASSWORD 'secret';
      DO $$ BEGIN EXECUTE format('GRANT CREATE ON DATABASE %I TO guest', current_database()); END $$;
      CREATE TABLE theirs (id int PRIMARY KEY); CREATE TABLE bare (n int); ALTER TABLE bare OWNER TO guest`);
    const inputs = [lab.url.replace("postgres@", "guest@")];
    const initIn = (folder: string) => init({ inputs, config: join(folder, "stagemerge.yaml") });
    const { captures, tableTroubles } = await initIn(scratchFolder());
    expect(captures).toBe(true);
    expect(tableTroubles.map(({ message }) => message).sort()).toEqual([
      expect.stringContaining("public.bare has no replica identity"),
      expect.stringContaining("public.theirs is not captured, since only its owner may publish it"),
    ]);

    const [{ hba_file }] = await lab.sql("SHOW hba_file");
    const rules = hba_file as string;
    writeFileSync(rules, `host all guest 127.0.0.1/32 scram-sha-256\n${readFileSync(rules, "utf8")}`);
    await lab.sql("SELECT pg_reload_conf()");
    await until(() =>
      expect(initIn(scratchFolder())).rejects.toMatchObject({
        message: expect.stringContaining("the server asks for a password, and none is given"),
        fix: expect.stringContaining("DATABASE_PASSWORD"),
      }),
    );
  });
});
