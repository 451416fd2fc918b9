import { createHash } from "node:crypto";

export const STYLE = `
:root { color-scheme: light dark; --page: #f4f6f9; --card: #fff; --ink: #18212f; --soft: #5d6879; --rule: #e2e6ed;
  --accent: #2f62d9; --pale: #a9c0f2; --good: #14743f; --warn: #8f5600; --bad: #bd2631 }
@media (prefers-color-scheme: dark) {
  :root { --page: #10141b; --card: #1a202a; --ink: #e4e8ef; --soft: #98a3b5; --rule: #2b3442;
    --accent: #78a1ff; --pale: #3c5283; --good: #5dd08e; --warn: #edb551; --bad: #ff8a90 }
}
* { box-sizing: border-box; margin: 0 }
body { max-width: 1280px; margin: auto; padding: 24px; background: var(--page); color: var(--ink);
  font: 14px/1.45 Inter, system-ui, sans-serif; font-variant-numeric: tabular-nums }
body, main, .row { display: grid; gap: 16px; grid-template-columns: minmax(0, 1fr) }
header, .heading { display: flex; flex-wrap: wrap; align-items: baseline; gap: 4px 14px }
header p, .heading p { margin-left: auto }
h1 { font-size: 21px; letter-spacing: -.02em }
h2 { font-size: 14px }
a { color: var(--accent) }
code { font: 12.5px/1.5 ui-monospace, "DejaVu Sans Mono", monospace }
small, dt, th, .soft { color: var(--soft); font-size: 12.5px; font-weight: 400 }
small { display: block }
section, .figures div { padding: 14px 18px; border: 1px solid var(--rule); border-radius: 10px; background: var(--card) }
.heading { margin-bottom: 8px }
.figures { grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)) }
.halves { grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)) }
dd { font-size: 26px; font-weight: 600; letter-spacing: -.02em }
.scroll { overflow-x: auto }
table { width: 100%; border-collapse: collapse }
th, td { padding: 8px 16px 8px 0; text-align: left; vertical-align: baseline; white-space: nowrap }
th:last-child, td:last-child { padding-right: 0 }
td { border-top: 1px solid var(--rule) }
.number { text-align: right }
.text { white-space: pre-wrap; overflow-wrap: anywhere; unicode-bidi: plaintext }
td.text { min-width: 16em }
.why td { padding-top: 0; border: 0 }
.why .alert { position: sticky; left: 0; max-width: calc(100vw - 86px) }
.keys code { margin-right: 10px; unicode-bidi: isolate }
.alert { padding: 10px 14px; border-left: 3px solid var(--bad); border-radius: 4px;
  background: color-mix(in srgb, var(--bad) 8%, var(--card)) }
.pill { padding: 2px 10px; border-radius: 99px; font-size: 12.5px; font-weight: 600; color: var(--soft);
  background: color-mix(in srgb, currentColor 13%, transparent) }
.pill.quiet, .pill.apply { color: var(--good) }
.pill.behind, .pill.snapshot, .pill.retrying { color: var(--warn) }
.pill.held, .pill.drifted, .pill.untrusted, .pill.abort { color: var(--bad) }
svg { display: block; width: 100% }
svg line { stroke: var(--rule) }
svg text { fill: var(--soft); font-size: 11px }
.staged { fill: var(--pale); color: var(--pale) }
.merged { fill: var(--accent); color: var(--accent) }
.line { fill: none; stroke: var(--accent); stroke-width: 2; stroke-linejoin: round }
.area { fill: var(--accent); opacity: .12 }
`;

/** The content security policy admits `STYLE` by this hash, and no other style sheet. */
export const STYLE_HASH = `sha256-${createHash("sha256").update(STYLE).digest("base64")}`;
