import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { StageReader } from "../../../src/app/health/stage-reader.js";
import { StatusPages } from "../../../src/app/monitor/page/status-pages.js";
import { serve } from "../../../src/app/monitor/server.js";
import { load } from "../../../src/app/operations/load.js";
import type { TableStatus } from "../../../src/app/operations/status.js";
import { StagemergeError } from "../../../src/model/errors.js";
import { paste } from "../../fixes/follow.js";
import { runCli } from "../../support/cli.js";
import { Lab, ogg } from "../../support/lab.js";
import { listen } from "../../support/listen.js";
import { Bank, SAVINGS } from "../../support/transfers.js";
import { until, WorkerLab, type WorkerProcess } from "../../support/worker.js";
import { bankLab, pointsOf } from "../points/support.js";
import { hasChromium, useBrowser } from "./browser.js";
import { driftIn, insert, keyless, LONG_POLL, QUICK, recordChecks, watched } from "./support.js";

/** Set it to a folder to get pictures of the pages. The top of `overview.png` is docs/how-to/status-page.png. */
const SCREENSHOTS = process.env.STAGEMERGE_TEST_SCREENSHOTS;

const PHONE = 390;

describe.runIf(hasChromium)("the status page", () => {
  const visit = useBrowser();

  test("shows an hour of work, also after a restart, and loads nothing from outside", {
    timeout: 600_000,
  }, async () => {
    const { lab, url, stop, minutes } = await anHourOfWork();
    const { page, card, requests, complaints, headers } = await visit(url);
    const merged = (await lab.use((stagemerge) => stagemerge.status())).reduce(
      (sum, { counts }) => sum + counts.insert + counts.update + counts.delete,
      0,
    );
    await soon(page, () => figure(page, "Merged in the last hour")).toBe(merged.toLocaleString("en"));
    await picture(page, "overview");

    expect(await page.title()).toBe("1 table held, 1 drifted · stagemerge");
    expect(await card("Tables").locator(".pill").allInnerTexts()).toEqual(["held", "drifted", "quiet", "quiet"]);
    expect(await card("Parts").innerText()).toMatch(/Source folder\s+up.*last heard 2026-03-01 09:59:20/s);
    const attention = await card("Needs attention").innerText();
    expect(attention).toMatch(/bronze\.shop\.payment is held.*AMOUNT.*Fix:/s);
    expect(attention).toMatch(/bronze\.shop\.customer has missed changes.*Example keys: ID=1\b.*Fix:/s);
    expect(await card("Changes per minute").locator("rect.merged").count()).toBe(minutes);
    expect(await card("Lag").getByRole("img").getAttribute("aria-label")).toContain("at most 9m");
    expect(await card("DDL").innerText()).toContain("ALTER TABLE SHOP.ITEM ADD (COLOUR VARCHAR2(20))");
    expect(await page.evaluate("getComputedStyle(document.querySelector('main')).display")).toBe("grid");
    expect(headers["content-security-policy"]).toMatch(
      /^default-src 'none'; style-src 'sha256-[^']+'; script-src 'sha256-[^']+';/,
    );
    expect({ requests: [...new Set(requests)], complaints }).toEqual({ requests: [url], complaints: [] });
    for (const colorScheme of ["dark", "light"] as const) {
      await page.emulateMedia({ colorScheme });
      expect(await page.evaluate(LOWEST_CONTRAST), colorScheme).toBeGreaterThan(4.5);
    }

    const charts = await page.locator(".chart").allInnerTexts();
    const bars = await page.locator("rect title").allTextContents();
    await page.goto(`${url}?table=bronze.shop.item`);
    await picture(page, "table");
    expect(await card("Verification").innerText()).toMatch(/2026-03-01 08:30:00.*Rows repaired\s+2/s);

    await stop();
    await page.goto((await watched(lab)).url);
    await soon(page, () => figure(page, "Merged in the last hour")).toBe(merged.toLocaleString("en"));
    expect(await page.locator("rect title").allTextContents()).toEqual(bars);
    expect(await page.locator(".chart").allInnerTexts()).toEqual(charts);
  });

  test("of a table has its merges, columns, DDL, discards and truncates, and none of another's", async () => {
    const lab = new Lab({ monitor: QUICK, onBadRecord: "discard", map: [{ types: { N: "int" } }] });
    const { url, load, untilMetric } = await watched(lab);
    await load(insert("ITEM", 1, { ID: 1, N: 1, OLD: "a" }), insert("ITEM_2", 2));
    await load(
      ddl("ITEM", 3, "ALTER TABLE SHOP.ITEM DROP COLUMN OLD"),
      ddl("ITEM_2", 4, "ALTER TABLE SHOP.ITEM_2 ADD (X DATE)"),
    );
    await load(ogg("T", 5), ogg("D", 6), ogg("X", 7, { table: "SHOP.ITEM_2" }));
    await load(insert("ITEM", 8, { ID: 2, N: "secret-value" }));
    await lab.use((stagemerge) => stagemerge.release("bronze.shop.item"));
    await untilMetric("stagemerge_discarded_records 3");

    const { page, card } = await visit(url);
    const row = card("Tables").getByRole("row", { name: "bronze.shop.item SHOP.ITEM " });
    await soon(page, () => row.innerText()).toMatch(/Truncated at \d{4}-.*quiet/s);
    await row.getByRole("link").click();
    await card("Merges").waitFor();
    expect(await page.title()).toMatch(/^bronze\.shop\.item · /);
    expect(await card("Needs attention").innerText()).toBe("2 records discarded");
    expect(await figure(page, "Truncates")).toBe("1");
    expect(await card("Merges").locator(".pill").allInnerTexts()).toEqual(
      expect.arrayContaining(["truncate", "created"]),
    );
    expect(
      (await card("Columns").locator("tbody tr").allInnerTexts()).map((text) => text.replace(/\s+/g, " ")),
    ).toEqual(
      expect.arrayContaining([
        "ID key bigint its values",
        "N int the settings",
        "OLD dropped at the source string its values",
      ]),
    );
    expect(await card("DDL").locator("td.text code").allInnerTexts()).toEqual([
      "ALTER TABLE SHOP.ITEM DROP COLUMN OLD",
    ]);
    expect(await card("Discards").locator("li").allInnerTexts()).toEqual([
      expect.stringMatching(/^1 × released from bronze\.shop\.item\n/),
      expect.stringMatching(/^1 × the delete has no "before" image/),
    ]);
    expect(await card("Verification").innerText()).toMatch(/Last found equal\s+never/);
    expect(await page.content()).not.toContain("secret-value");

    expect((await page.goto(`${url}?table=<b>no.such.table`))?.status()).toBe(404);
    expect(await page.locator("main").innerText()).toContain("There is no table <b>no.such.table");
  });

  test("marks a table whose record is damaged, and counts nothing twice after the stage was away", async () => {
    const lab = new Lab({ monitor: QUICK });
    await lab.load(insert("A", 1), insert("B", 2), insert("B", 3));
    const stage = join(lab.folder, ".stagemerge");
    const record = join(stage, "tables/bronze.shop.a/done/999999999/997-2.json");
    const whole = readFileSync(record);
    writeFileSync(record, "{");
    const { url } = await watched(lab);
    const { page, card, headline } = await visit(url);
    await soon(page, () => figure(page, "Merged in the last hour")).toBe("≥ 2");
    const rows = (await card("Tables").locator("tbody tr").allInnerTexts()).map((row) => row.replace(/\s+/g, " "));
    expect(rows).toEqual([expect.stringMatching(/damaged.* held( –){7}$/), expect.stringMatching(/quiet 0 0s 2 0 0 /)]);
    const damaged = await visit(`${url}?table=bronze.shop.a`);
    expect(await damaged.card("Merges").innerText()).toMatch(/cannot be read now.*997-2.json is damaged/s);
    writeFileSync(record, whole);
    await soon(page, () => figure(page, "Merged in the last hour")).toBe("3");

    renameSync(join(stage, "manifests"), `${stage}-away`);
    await soon(page, headline).toMatch(/^The stage is /);
    await picture(page, "stage-away");
    await damaged.page.goto(`${url}?table=bronze.shop.b`);
    expect(await damaged.page.getByRole("alert").first().innerText()).toMatch(/^The stage is .*Fix:/s);
    expect(await page.locator("main").innerText()).not.toMatch(/Tables\s+0/);
    renameSync(`${stage}-away`, join(stage, "manifests"));
    await lab.load(insert("B", 4));
    await soon(page, () => figure(page, "Merged in the last hour")).toBe("4");
    await soon(page, headline).toBe("All merged");
    await picture(page, "healthy");
  });

  test("shows source text as text, finds it, and shows no discarded record", async () => {
    const markup = `<img src=x id="m">'&amp;#?%+ ä😀</td>`;
    const lab = new Lab({ monitor: QUICK, onBadRecord: "discard" });
    const { url, load, context, untilMetric } = await watched(lab);
    await recordChecks(context, "b", { drift: driftIn("b", ["ID=<img src=x>`1`"]) });
    await load(
      insert(markup, 1, { ID: 1, "<img>": 2 }),
      ddl(markup, 2, `COMMENT ON COLUMN T.C IS '<img src=x>'`),
      ogg("<img>", 3, { after: { CARD: "4111-1111" } }),
      insert("B", 4),
    );
    context.listen({ type: "retrying", error: new StagemergeError("transient", markup) });
    await untilMetric('stagemerge_table_state{table="bronze.shop.b",state="drifted"} 1');
    const { page, card, headline } = await visit(url);
    expect(await headline()).toBe("1 table drifted");
    expect(await card("Needs attention").innerText()).toContain("ID=<img src=x>`1`");
    for (const name of ["Tables", "Recent messages"]) expect(await card(name).innerText()).toContain(markup);
    for (const name of ["DDL", "Discards"]) expect(await card(name).innerText()).toContain("<img");
    expect(await page.content()).not.toMatch(/<img[^>]*>(?![^<]*")|4111-1111/);

    await page.getByRole("searchbox").fill(markup);
    await expect.poll(() => card("Tables").locator("tbody tr").count(), LONG_POLL).toBe(1);
    await page.reload();
    expect(await page.getByRole("searchbox").inputValue()).toBe(markup);
    await card("Tables").locator("tbody a").click();
    expect(await card("Columns").innerText()).toContain("<img>");
    expect(await page.locator(".subject").innerText()).toContain(markup);
    expect(await page.locator("img").count()).toBe(0);
  });

  test("warns of discards, newest first, with each cause's count, until they are cleared", async () => {
    const lab = new Lab({ monitor: QUICK, onBadRecord: "discard" });
    const { url, load, untilMetric } = await watched(lab);
    for (let pos = 1; pos <= 6; pos++) await load(...Array(pos).fill(ogg("D", pos)));
    await load(...Array.from({ length: 50 }, (_, at) => (at < 20 ? ogg("D", 10 + at) : ogg("X", 10 + at))));
    await untilMetric("stagemerge_discarded_records 71");
    const { page, card, headline } = await visit(url);
    expect(await page.locator("h1").getAttribute("class")).toBe("warning");
    expect(await headline()).toMatch(/discard/);
    expect(await card("Needs attention").innerText()).toMatch(/41 × the delete has no.*30 × .*Fix:/s);

    await card("Discards").getByRole("link", { name: "Show all 7" }).click();
    await page.getByRole("link", { name: "Overview" }).waitFor();
    expect((await card("Discards").locator("li b").allInnerTexts()).join("")).toBe("30 ×20 ×6 ×5 ×4 ×3 ×2 ×1 ×");
    const newest = Date.parse(`${await card("Discards").locator("time").first().innerText()}Z`);
    expect(Date.now() - newest).toBeLessThan(180_000);

    const ids = await card("Discards").locator("td code").allInnerTexts();
    await lab.use((stagemerge) => Promise.all(ids.map((id) => stagemerge.clearDiscards(id))));
    await soon(page, headline).toBe("Waiting for changes");
  });

  test("keeps a reported DROP at the top after 22 ALTERs, until it is acknowledged", async () => {
    const lab = new WorkerLab({ monitor: QUICK, ddl: [{ operation: ["drop", "create"], action: "report" }] });
    const { url, load } = await watched(lab);
    await load(
      insert("OLD", 1),
      ddl("OLD", 2, "DROP TABLE SHOP.OLD"),
      ddl("ITEM", 3, "CREATE INDEX I ON SHOP.ITEM (ID)"),
      ...Array.from({ length: 22 }, (_, at) => ddl("ITEM", 10 + at, `ALTER TABLE SHOP.ITEM ADD (C${at} DATE)`)),
      ...Array.from({ length: 200 }, (_, at) => keyless(`T${at}`, 100 + at)),
    );
    const { page, card, headline } = await visit(url);
    await soon(page, headline).toBe("200 tables held");
    await picture(page, "held");
    const statements = card("Needs attention").locator("li code");
    expect(await statements.allInnerTexts()).toEqual(["DROP TABLE SHOP.OLD"]);
    expect((await statements.boundingBox())?.y).toBeLessThan(500);
    expect(await card("Needs attention").getByRole("link").allInnerTexts()).toContain("199 more held");
    expect(await card("DDL").locator("tbody tr").first().innerText()).toMatch(/needs a person\s+DROP TABLE/);

    lab.write([JSON.stringify(lab.settings)], "stagemerge.yaml");
    const id = /id (\w{12})/.exec(await card("Needs attention").innerText())?.[1] as string;
    expect((await runCli(lab.folder, ["ddl", "--open"])).stdout.match(/\b[0-9a-f]{12}\b/g)).toEqual([id]);
    await expect(lab.use((stagemerge) => stagemerge.acknowledgeDdl([id, "x"]))).rejects.toThrow("No DDL has the id x");
    expect((await runCli(lab.folder, ["ddl", "ack", "--all"])).stderr).toContain("Acknowledged 1 statement.");
    await soon(page, () => statements.count()).toBe(0);
  });

  test("is readable on a phone, with a name of 128 characters", async () => {
    const name = "A_VERY_LONG_NAME".repeat(8);
    const { url, load, untilMetric } = await watched(new Lab({ monitor: QUICK, onBadRecord: "discard" }));
    await load(keyless(name, 1), insert(name.replace("A", "B"), 2, { ID: 1, [name]: 1 }), ogg("D", 3));
    await untilMetric(`stagemerge_table_state{table="bronze.shop.${name.toLowerCase()}",state="held"} 1`);
    const { page, card } = await visit(url, PHONE);
    const links = await card("Tables")
      .locator("tbody a")
      .evaluateAll((all) => all.map(({ href }) => href));
    expect(links).toHaveLength(2);
    for (const [index, link] of [url, ...links, `${url}?list=discards`].entries()) {
      await page.goto(link);
      await picture(page, `phone-${index}`);
      for (const width of [320, 768, 1100, PHONE]) {
        await page.setViewportSize({ width, height: 800 });
        expect(await page.evaluate(CUT_OFF), `${link} at ${width}`).toEqual([]);
      }
    }
  });

  test("searches 2,000 tables behind a proxy's path, by keyboard too, and keeps what is typed", async () => {
    const { url, tables } = await manyTables(2000);
    const proxied = await behindPath(url, "/ops/lake");
    expect((await (await fetch(proxied)).text()).length).toBeLessThan(60_000);
    const { page, card, headline, complaints } = await visit(proxied);
    await picture(page, "many");
    const names = () => card("Tables").locator("tbody .name").allInnerTexts();
    expect(await names()).toHaveLength(50);
    expect((await names()).slice(0, 5)).toEqual([499, 999, 1499, 1999, 0].map(numbered));

    await card("Tables").getByRole("link", { name: "Next" }).click();
    await page.getByText("51 to 100 of 2,000").scrollIntoViewIfNeeded();
    for (const fixed of [page.locator("#headline"), page.getByRole("columnheader", { name: "Pending" })]) {
      const { y } = (await fixed.boundingBox()) ?? { y: -1 };
      expect(y >= 0 && y < 100).toBe(true);
    }

    await page.keyboard.press("/");
    await page.keyboard.type("SHOP t_14");
    await expect.poll(async () => (await names())[0], LONG_POLL).toBe(numbered(1499));
    await card("Tables").getByText("100 of 2,000 tables").waitFor();
    tables[1400] = { ...(tables[1499] as TableStatus), table: numbered(1400) };
    await soon(page, headline).toBe("5 tables held");
    await page.keyboard.type("0");
    await card("Tables").getByText("10 of 2,000 tables").waitFor();
    expect(await page.getByRole("searchbox").inputValue()).toBe("SHOP t_140");

    for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
    await page.waitForURL(`${proxied}?q=SHOP+t_140&state=problems#tables`);
    const plain = await visit(page.url(), 1280, { javaScriptEnabled: false });
    expect(await plain.card("Tables").locator("tbody .name").allInnerTexts()).toEqual([numbered(1400)]);
    await plain.page.getByRole("searchbox").fill("t_0999");
    await plain.page.keyboard.press("Enter");
    await plain
      .card("Tables")
      .getByRole("link", { name: numbered(999) })
      .click();
    await plain.page.waitForURL(`${proxied}?table=${numbered(999)}`);

    await page.goto(`${proxied}?sort=pending&page=-3&state=`);
    expect((await names())[0]).toBe(numbered(1990));
    expect(complaints).toEqual([]);
  });

  test("names the newest consistent point, and a table's version in it", async () => {
    const [lab, bank] = [bankLab({ monitor: QUICK }), new Bank()];
    await lab.load(...bank.open(), ...bank.transfers(2));
    const [point] = (await pointsOf(lab)).points;
    const time = point.time?.slice(0, 19).replace("T", " ");
    const { url } = await watched(lab);
    const { page, card } = await visit(url);
    await soon(page, () => card("Consistent point").allInnerTexts()).toEqual([
      expect.stringContaining(`Newest consistent point ${point.number}, as of ${time}, with 2 tables.`),
    ]);
    await picture(page, "point");
    await page.goto(`${url}?table=${SAVINGS}`);
    expect(await card("Freshness").innerText()).toContain(`${point.number}, at version ${point.versions[SAVINGS]}`);
  });

  test("shows a failing copy at the top, in its table's row and on its table's page", async () => {
    const { url, tables } = await manyTables(60);
    const copy = { database: "postgresql://db/x", pendingPlans: 0, lagSeconds: 0, since: null, problem: null };
    for (const [at, table] of tables.entries()) table.copies = [{ ...copy, target: `public.c${at}`, state: "current" }];
    const problem = { message: "NAME does not fit", fix: "Widen it." };
    tables[55]?.copies.push({ ...copy, target: "retail.other", state: "stopped", pendingPlans: 3, problem });
    const { page, card } = await visit(`${url}?state=problems&q=RETAIL.*`);
    await picture(page, "copies");
    expect(await card("Needs attention").innerText()).toMatch(
      /retail\.other .*is stopped.*NAME does not fit.*Widen it/s,
    );
    expect(await card("Tables").locator(".pill").allInnerTexts()).toEqual(["quiet", "copy stopped"]);
    expect(await card("Copies").innerText()).toMatch(/The worst 10 of 61 copies.*retail\.other.*public\.c0/s);
    await page.goto(`${url}?table=${numbered(55)}`);
    expect(await card("Copies").locator(".pill").allInnerTexts()).toEqual(["stopped", "current"]);
  });

  test("says when its worker is frozen, stopped or paused, and goes on with the next after a fix", async () => {
    const lab = new WorkerLab({ monitor: QUICK });
    const worker = lab.spawn();
    let url = await urlOf(worker);
    lab.drop("1.jsonl", keyless("ITEM", 1), insert("OTHER", 2));
    const direct = await visit(url);
    const { page, card, headline } = await visit(`${await behindPath(() => url, "/lake")}/`);
    await soon(page, headline).toBe("1 table held");

    worker.signal("SIGSTOP");
    await expect.poll(headline, LONG_POLL).toBe("The worker does not answer");
    expect(await page.title()).toBe("The worker does not answer · stagemerge");
    expect(await page.locator("#stale").innerText()).toMatch(/^What you see is from \d{4}-.* UTC/);
    await picture(page, "stale");
    worker.signal("SIGCONT");
    await soon(page, headline).toBe("1 table held");
    expect(await page.locator("#stale").isVisible()).toBe(false);

    await page.getByRole("button", { name: "Pause" }).click();
    expect(await headline()).toBe("This page is paused");
    await page.getByRole("button", { name: "Resume" }).click();
    await expect.poll(headline, LONG_POLL).toBe("1 table held");

    // The fix is followed as the page has it, with no `map` yet.
    paste(lab, await card("Needs attention").locator("p", { hasText: "Fix:" }).innerText());
    await worker.signal("SIGTERM").exited;
    for (const open of [direct.page, page])
      await soon(open, () => open.locator("#headline").innerText()).toBe("The worker does not answer");
    expect(await direct.page.getByRole("link", { name: "bronze.shop.other" }).count()).toBe(1);

    url = await urlOf(lab.spawn());
    lab.drop("2.jsonl", keyless("ITEM", 3), insert("OTHER", 4));
    await soon(page, () => figure(page, "Merged in the last hour")).toBe("4");
    await soon(page, headline).toBe("All merged");
    expect([await lab.ids(), await lab.ids("bronze.shop.other")]).toEqual([
      [1, 3],
      [2, 4],
    ]);
  });
});

/** Polls `read`, and spares the wait for the page's next renewal. */
function soon<Value>(page: Page, read: () => Promise<Value>) {
  const renewed = async () => {
    const value = await read().catch(() => undefined);
    await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))");
    return value;
  };
  return expect.poll(renewed, { ...LONG_POLL, interval: 400 });
}

async function figure(page: Page, name: string) {
  return (await page.locator(".figures div", { hasText: name }).locator("dd").allInnerTexts())[0];
}

async function picture(page: Page, name: string) {
  if (SCREENSHOTS) await page.screenshot({ path: join(SCREENSHOTS, `${name}.png`), fullPage: true });
}

function ddl(name: string, pos: number, statement: string) {
  return ogg("DDL", pos, { table: `SHOP.${name}`, ddl: statement });
}

async function urlOf(worker: WorkerProcess) {
  const url = () => worker.log.map(({ msg }) => /^Status page: (.*)/.exec(msg)?.[1]).find(Boolean);
  await until(() => expect(url(), JSON.stringify(worker.log)).toBeDefined());
  return url() as string;
}

/** The elements that reach beyond the screen, or beyond the box that they are in. */
const CUT_OFF = `[...document.querySelectorAll("body *:not(svg, svg *, input)")]
  .filter((one) => one.getBoundingClientRect().right > innerWidth || one.scrollWidth > one.clientWidth + 1)
  .map((one) => one.outerHTML.slice(0, 80))`;

/** The lowest contrast of any text with its background, by WCAG's formula. */
const LOWEST_CONTRAST = `(() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (const colour of colours) (canvas.fillStyle = colour), canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => v / 255)
      .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (one) => (one ? [...behind(one.parentElement), getComputedStyle(one).backgroundColor] : []);
  const hasText = (one) => [...one.childNodes].some((node) => node.nodeType === 3 && /\\w/.test(node.data));
  return Math.min(...[...document.querySelectorAll("body *:not(svg *)")].filter(hasText).map((one) => {
    const ratio = luminance([getComputedStyle(one).color]) / luminance(behind(one));
    return Math.max(ratio, 1 / ratio);
  }));
})()`;

/** A proxy that serves `target` under `path`, and answers 502 where it cannot. Its URL does not end in a slash. */
async function behindPath(target: string | (() => string), path: string) {
  const proxy = createServer(({ url = "" }, response) => {
    if (!url.startsWith(path)) return void response.writeHead(404).end();
    const base = typeof target === "string" ? target : target();
    request(base + url.slice(path.length).replace(/^\//, ""), (answer) =>
      answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
    )
      .on("error", () => response.writeHead(502).end("<h1>Bad Gateway</h1>"))
      .end();
  });
  return `http://127.0.0.1:${await listen(proxy)}${path}`;
}

function numbered(index: number) {
  return `bronze.shop.t_${String(index).padStart(4, "0")}` as const;
}

/** Serves the statuses of a held and of a merged table under many names, since real merges of as many take minutes. */
async function manyTables(count: number) {
  const lab = new Lab();
  await lab.tryLoad(keyless("A", 1), insert("B", 2));
  const context = await (await lab.open()).withEngine();
  const summary = await new StageReader(context).read();
  const [held, merged] = summary.tables as [TableStatus, TableStatus];
  const tables = Array.from({ length: count }, (_, index): TableStatus => {
    const names = { table: numbered(index), source: `SHOP.${numbered(index).slice(-6).toUpperCase()}` };
    if (index % 500 === 499) return { ...held, ...names };
    return { ...merged, ...names, ...(index % 10 === 0 && index > 0 && { state: "behind", pendingChanges: index }) };
  });
  const pages = new StatusPages(context.stage, () => ({ health: { services: [], tables }, summary }));
  const { url, close } = await serve(pages.routes(), context.settings.monitor, 0);
  onTestFinished(close);
  return { url, tables };
}

/** Real merges under a clock that is moved on. A payment holds its table for the last nine minutes. */
async function anHourOfWork() {
  const start = Date.UTC(2026, 2, 1, 9, 0, 20);
  onTestFinished(() => void vi.useRealTimers());
  vi.setSystemTime(start);
  const map = [{ source: "SHOP.PAYMENT", types: { AMOUNT: "decimal(6,2)" } }, {}];
  const lab = new Lab({ monitor: QUICK, onBadRecord: "discard", map, source: { folder: "." } });
  const { url, context, untilMetric, stop, hear } = await watched(lab);
  // So that the page names files as a user would, and not by their scratch folder.
  const home = process.cwd();
  onTestFinished(() => process.chdir(home));
  process.chdir(lab.folder);
  await recordChecks(context, "item", { equalAt: "2026-03-01T08:30:00.000Z", repairedRows: 2 });
  let pos = 0;
  const record = (name: string, op: string, fields: object) =>
    ogg(op, ++pos, { table: `SHOP.${name}`, op_ts: new Date(Date.now() - 4000).toISOString(), ...fields });
  const changes = (name: string, count: number) =>
    Array.from({ length: count }, (_, index) => {
      if (index % 10 === 9) return record(name, "D", { before: { ID: pos - 4 } });
      return record(name, index % 3 === 1 ? "U" : "I", { after: { ID: index % 3 === 1 ? pos : pos + 1, AMOUNT: 9.5 } });
    });
  const rarities: Record<number, () => object[]> = {
    0: () => [...changes("CUSTOMER", 300), ...changes("PAYMENT", 200), ...changes("ITEM", 90)],
    10: () => [record("CUSTOMER", "I", { after: { ID: 1, AMOUNT: 9.5 } })],
    20: () => [record("ITEM", "DDL", { ddl: "ALTER TABLE SHOP.ITEM ADD (COLOUR VARCHAR2(20))" })],
    40: () => [...changes("CUSTOMER", 120), record("ITEM", "D", {})],
    30: () => [record("CUSTOMER", "U", { before: { ID: 1, AMOUNT: 12 }, after: { ID: 1, AMOUNT: 14 } })],
    50: () => [record("PAYMENT", "I", { after: { ID: 0, AMOUNT: 125000.75 } })],
  };
  const minutes = Array.from({ length: 60 }, (_, minute) => minute).filter(
    (m) => SCREENSHOTS || m % 10 === 0 || m === 59,
  );
  const moveTo = (time: number) => {
    vi.setSystemTime(time);
    return untilMetric(`stagemerge_stage_read_timestamp_seconds ${time / 1000}`);
  };
  for (const minute of minutes) {
    // A leap of the clock is taken for a stage that has not answered, which the picture should not show.
    for (const early of SCREENSHOTS && minute > 0 ? [40_000, 20_000] : [])
      await moveTo(start + minute * 60_000 - early);
    await moveTo(start + minute * 60_000);
    const count = Math.round(800 + 350 * Math.sin(minute / 7) + 120 * Math.sin(minute * 2.3));
    const file = `shop-${minute}.jsonl`;
    lab.write([...changes("ORDERS", count), ...(rarities[minute]?.() ?? [])], file);
    hear("folder");
    await load(context, [file], {});
  }
  await moveTo(Date.now() + 1000);
  await untilMetric('stagemerge_table_state{table="bronze.shop.orders",state="quiet"} 1');
  return { lab, url, stop, minutes: minutes.length };
}
