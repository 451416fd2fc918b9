import { type Browser, type BrowserContextOptions, chromium } from "playwright-core";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { prerequisite } from "../../support/prerequisite.js";
import { which } from "./support.js";

const executablePath = process.env.STAGEMERGE_TEST_CHROMIUM ?? which("chromium");

export const hasChromium = prerequisite("Chromium", executablePath !== "");

/** Starts one Chromium for a suite. The function that it returns opens a page, which is closed when the test ends. */
export function useBrowser() {
  let browser: Browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", "--disable-sync"] });
  });
  afterAll(() => browser.close());

  return async function visit(url: string, width = 1280, options: BrowserContextOptions = {}) {
    const page = await browser.newPage({ viewport: { width, height: 800 }, ...options });
    onTestFinished(() => page.close());
    const requests: string[] = [];
    const complaints: string[] = [];
    page.on("request", (request) => requests.push(request.url()));
    page.on("console", (message) => complaints.push(message.text()));
    page.on("pageerror", (error) => complaints.push(error.message));
    const response = await page.goto(url);
    const card = (name: string) => page.getByRole("region", { name, exact: true });
    const headline = () => page.locator("#headline").innerText();
    return { page, card, headline, requests, complaints, headers: response?.headers() ?? {} };
  };
}
