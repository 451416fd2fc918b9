import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";

export function pack(name: string, folder: string): void {
  const neutral = ["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--mtime=2026-03-01 10:00Z"];
  execFileSync("tar", [...neutral, "--exclude=stagemerge.yaml", "-czf", archiveOf(name), "-C", folder, "."]);
}

export function unpack(name: string, folder: string): void {
  execFileSync("tar", ["-xzf", archiveOf(name), "-C", folder]);
}

function archiveOf(name: string): string {
  return fileURLToPath(new URL(`../fixtures/format-1/${name}.tar.gz`, import.meta.url));
}
