import { type Browser, chromium } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { load } from "../../../src/app/operations/load.js";
import { StagemergeError } from "../../../src/model/errors.js";
import { Lab, ogg } from "../../support/lab.js";
import { prerequisite } from "../../support/prerequisite.js";
import { driftIn, insert, LONG_POLL, QUICK, recordChecks, watched, which } from "./support.js";

const executablePath = process.env.STAGEMERGE_TEST_CHROMIUM ?? which("chromium");

/** Set it to docs/how-to/status-page.png to renew that picture. */
const SCREENSHOT = process.env.STAGEMERGE_TEST_SCREENSHOT;

describe.runIf(prerequisite("Chromium", executablePath !== ""))("the status page", () => {
  let browser: Browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", "--disable-sync"] });
  });
  afterAll(() => browser.close());

  async function visit(url: string, width = 1280) {
    const page = await browser.newPage({ viewport: { width, height: 700 }, deviceScaleFactor: 1.5 });
    onTestFinished(() => page.close());
    const requests: string[] = [];
    const complaints: string[] = [];
    page.on("request", (request) => requests.push(request.url()));
    page.on("console", (message) => complaints.push(message.text()));
    const response = await page.goto(url);
    const card = (name: string) => page.getByRole("region", { name, exact: true });
    return { page, card, requests, complaints, headers: response?.headers() ?? {} };
  }

  test("shows an hour of work, with its own style and nothing from outside", { timeout: 600_000 }, async () => {
    const { url, minutes } = await anHourOfWork();
    const { page, card, requests, complaints, headers } = await visit(`${url}still`);
    if (SCREENSHOT) await page.screenshot({ path: SCREENSHOT, fullPage: true });

    expect(await page.title()).toBe("1 table held, 1 drifted · stagemerge");
    expect(await card("Tables").locator(".pill").allInnerTexts()).toEqual(["held", "drifted", "quiet", "quiet"]);
    expect(await card("Tables").locator(".alert").allInnerTexts()).toEqual([
      expect.stringMatching(/bronze\.shop\.payment is held.*AMOUNT.*Fix:/s),
      expect.stringMatching(/bronze\.shop\.customer has missed changes.*Example keys: ID=1\b.*Fix:/s),
    ]);
    expect(await card("Tables").innerText()).toMatch(/2026-03-01 08:30:00\s+2 rows repaired/);
    expect(await card("Changes per minute").locator("rect.merged").count()).toBe(minutes);
    expect(await card("Lag").locator("text").allTextContents()).toContain("10m");
    expect((await card("Lag").locator(".line").boundingBox())?.height).toBeGreaterThan(50);
    expect(await card("DDL reports").innerText()).toContain("ALTER TABLE SHOP.ITEM ADD (COLOUR VARCHAR2(20))");
    expect(await card("Discards").locator("tbody tr").count()).toBe(1);

    expect(await page.evaluate("getComputedStyle(document.body).display")).toBe("grid");
    expect(headers["content-security-policy"]).toMatch(/^default-src 'none'; style-src 'sha256-[^']+';/);
    expect({ requests, complaints }).toEqual({ requests: [`${url}still`], complaints: [] });

    const phone = await visit(`${url}still`, 390);
    expect(await phone.page.evaluate("document.documentElement.scrollWidth")).toBe(390);
    const alert = await phone.card("Tables").locator(".alert").last().boundingBox();
    expect(alert.x + alert.width).toBeLessThan(390);
  });

  test("shows source text as text, and no discarded record", async () => {
    const markup = `<img src=x id="m">'&amp;</td>`;
    const lab = new Lab({ monitor: QUICK, onBadRecord: "discard", map: [{ types: { N: "int" } }] });
    const { url, load: loadRecords, context, untilMetric } = await watched(lab);
    await loadRecords(
      insert(markup, 1),
      ogg("DDL", 2, { ddl: `COMMENT ON TABLE SHOP.ITEM IS "${markup}"` }),
      ogg("<img>", 3, { after: { CARD: "4111-1111" } }),
      insert("B", 4, { ID: 1, N: "<img>" }),
    );
    context.listen({ type: "retrying", error: new StagemergeError("transient", markup) });
    await untilMetric('stagemerge_table_state{table="bronze.shop.b",state="held"} 1');
    const { page, card } = await visit(`${url}still`);
    for (const name of ["Tables", "DDL reports", "Recent messages"])
      expect(await card(name).innerText()).toContain(markup);
    expect(await card("Discards").innerText()).toContain("<img>");
    expect(await page.locator("img").count()).toBe(0);
    expect(await page.content()).not.toContain("4111");
  });

  test("names a drift in its headline, and shows its keys as text", async () => {
    const { url, load: loadRecords, context, untilMetric } = await watched(new Lab({ monitor: QUICK }));
    await recordChecks(context, "a", { drift: driftIn("a", ["ID=<img src=x>`1`"]) });
    await loadRecords(insert("A", 1));
    await untilMetric('stagemerge_table_state{table="bronze.shop.a",state="drifted"} 1');
    const { page, card } = await visit(`${url}still`);
    expect(await page.title()).toBe("1 table drifted · stagemerge");
    expect(await card("Tables").innerText()).toContain("ID=<img src=x>`1`");
  });

  test("of an empty stage reloads itself until told to stop", async () => {
    const { url, get } = await watched(new Lab({ monitor: QUICK }));
    await expect.poll(() => get("readyz"), LONG_POLL).toBe("ok\n");
    const { page, card } = await visit(url);
    expect(await card("Tables").innerText()).toContain("Nothing is staged yet.");
    expect(await page.locator("meta[http-equiv=refresh]").count()).toBe(1);
    await page.getByRole("link", { name: "Stop reloading" }).click();
    await page.getByRole("link", { name: "Keep reloading" }).waitFor();
    expect(await page.locator("meta[http-equiv=refresh]").count()).toBe(0);
  });
});

/** Real merges under a clock that is moved on. A payment holds its table for the last nine minutes. */
async function anHourOfWork() {
  const start = Date.UTC(2026, 2, 1, 9, 0, 20);
  onTestFinished(() => void vi.useRealTimers());
  vi.setSystemTime(start);
  const map = [{ source: "SHOP.PAYMENT", types: { AMOUNT: "decimal(6,2)" } }, {}];
  const lab = new Lab({ monitor: QUICK, onBadRecord: "discard", map });
  const { url, context, untilMetric } = await watched(lab);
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
    (m) => SCREENSHOT || m % 10 === 0 || m === 59,
  );
  for (const minute of minutes) {
    vi.setSystemTime(start + minute * 60_000);
    const count = Math.round(800 + 350 * Math.sin(minute / 7) + 120 * Math.sin(minute * 2.3));
    const file = `shop-${minute}.jsonl`;
    lab.write([...changes("ORDERS", count), ...(rarities[minute]?.() ?? [])], file);
    await load(context, [file], {});
    await untilMetric(`stagemerge_stage_read_timestamp_seconds ${Date.now() / 1000}`);
  }
  await untilMetric('stagemerge_table_state{table="bronze.shop.orders",state="quiet"} 1');
  return { url, minutes: minutes.length };
}
