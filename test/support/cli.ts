import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";

/** The built program: `npm test` builds it first. */
export const CLI = fileURLToPath(new URL("../../dist/src/cli/main.js", import.meta.url));

export async function runCli(folder: string, args: string[], options: { input?: string | Buffer; env?: object } = {}) {
  const child = spawn(process.execPath, [CLI, ...args], { cwd: folder, env: { ...process.env, ...options.env } });
  child.stdin.end(options.input);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { code: code as number | null, stdout, stderr };
}
