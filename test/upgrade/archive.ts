import { fileURLToPath } from "node:url";

export function archiveOf(name: string): string {
  return fileURLToPath(new URL(`../fixtures/format-1/${name}.tar.gz`, import.meta.url));
}
