import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

const ROOT = fileURLToPath(new URL("..", import.meta.url));

const read = (path: string) => readFileSync(join(ROOT, path), "utf8");

function filesUnder(folder: string, extension: string): string[] {
  return readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(extension))
    .map((name) => join(folder, name));
}

const withoutCodeBlocks = (markdown: string) => markdown.replace(/^ *```.*?^ *```/gms, "");

/** The anchors that GitHub gives a page's headings. A heading that comes again gets `-1`, `-2` and so on. */
function anchorsOf(page: string): string[] {
  const headings = withoutCodeBlocks(read(page)).match(/(?<=^#+ ).+/gm) ?? [];
  const slugs = headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, "")
      .replaceAll(" ", "-"),
  );
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((other) => other === slug).length;
    return earlier === 0 ? slug : `${slug}-${earlier}`;
  });
}

function relativeLinksOf(page: string): string[] {
  const prose = withoutCodeBlocks(read(page)).replace(/`[^`\n]*`/g, "");
  return (prose.match(/(?<=\]\()[^)\s]+/g) ?? []).filter((link) => !/^[a-z]+:/.test(link));
}

/** Whether a link leads to a file, and to a heading if it names one. `from` is the page that has the link. */
function leadsSomewhere(link: string, from = "README.md"): boolean {
  const [path, anchor] = link.split("#");
  const target = path ? join(dirname(from), path) : from;
  return existsSync(join(ROOT, target)) && (!anchor || anchorsOf(target).includes(anchor));
}

test("every relative link in the docs leads to a file and a heading", () => {
  const pages = [...readdirSync(ROOT).filter((name) => name.endsWith(".md")), ...filesUnder("docs", ".md")];
  const links = pages.flatMap((page) => relativeLinksOf(page).map((link) => ({ page, link })));
  expect(links).not.toEqual([]);
  expect(links.filter(({ page, link }) => !leadsSomewhere(link, page))).toEqual([]);
});

test("every page that the source mentions exists", () => {
  const mentions = filesUnder("src", ".ts").flatMap((file) =>
    (read(file).match(/\bdocs\/[\w/-]+\.md(#[\w-]+)?/g) ?? []).map((link) => ({ file, link })),
  );
  expect(mentions).not.toEqual([]);
  expect(mentions.filter(({ link }) => !leadsSomewhere(link))).toEqual([]);
});
