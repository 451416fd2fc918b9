export const STYLE = `
:root { color-scheme: light dark; --page: #f4f6f9; --card: #fff; --ink: #18212f; --soft: #535e6f; --rule: #e2e6ed;
  --accent: #2456c9; --pale: #8fadee; --good: #116637; --warn: #814c00; --bad: #ad1f2a; --bar: 56px }
@media (prefers-color-scheme: dark) {
  :root { --page: #10141b; --card: #1a202a; --ink: #e4e8ef; --soft: #a3aebf; --rule: #2b3442;
    --accent: #8bafff; --pale: #4a649c; --good: #5dd08e; --warn: #edb551; --bad: #ff959b }
}
* { box-sizing: border-box; margin: 0; min-width: 0 }
html { scroll-padding-top: calc(var(--bar) + 44px) }
section { scroll-margin-top: -32px }
body { background: var(--page); color: var(--ink); font: 14px/1.45 Inter, system-ui, sans-serif;
  font-variant-numeric: tabular-nums; overflow-wrap: anywhere }
a { color: var(--accent) }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px }
h2, h3 { font-size: 14px }
ul { padding: 0; list-style: none }
li + li { margin-top: 4px }
code { font: 12.5px/1.5 ui-monospace, "DejaVu Sans Mono", monospace }
time { white-space: nowrap }
small, dt, th, .soft { color: var(--soft); font-size: 12.5px; font-weight: 400 }
small { display: block }
.text { white-space: pre-wrap }
.text, .title, small, code { unicode-bidi: isolate }
.down { --level: var(--bad); --tint: var(--bad) }
.warning { --level: var(--warn); --tint: #ffb300 }
.busy { --level: var(--accent); --tint: var(--accent) }
.ok { --level: var(--good); --tint: var(--good) }
.plain { --level: var(--soft); --tint: var(--soft) }

header { position: sticky; top: 0; z-index: 2; background: var(--card); box-shadow: 0 1px var(--rule) }
header div, main, footer { max-width: 1280px; margin: auto; padding: 0 24px }
header div { display: flex; align-items: center; gap: 0 18px; height: var(--bar) }
header p { flex: none; margin-left: auto }
.brand { flex: none; color: var(--soft); font-weight: 600; text-decoration: none }
h1 { color: var(--level); font-size: 19px; letter-spacing: -.01em; white-space: nowrap; overflow: hidden; text-overflow: ellipsis }
h1::before { content: ""; display: inline-block; width: 12px; height: 12px; margin-right: 9px; border-radius: 50%; background: var(--level) }
button, input { font: inherit; color: var(--ink); border: 1px solid var(--soft); border-radius: 6px; background: var(--card) }
header p > * + * { margin-left: 12px }
button { padding: 3px 10px; cursor: pointer }
@media (scripting: none) { button { display: none } }
#stale, noscript .note { width: min(1232px, 100% - 24px); margin: 16px auto 0 }
#stale:empty, main > :empty, .stale :has(> #parts) { display: none }
.stale main { filter: grayscale(1) }
main, main > div, .halves, .figures { display: grid; gap: 14px; grid-template-columns: minmax(0, 1fr) }
main, footer { padding-top: 16px }
footer { padding-bottom: 24px }

section, .figures div { padding: 14px 18px; border: 1px solid var(--rule); border-radius: 10px; background: var(--card) }
.heading { display: flex; flex-wrap: wrap; justify-content: space-between; align-items: baseline; gap: 2px 14px; margin-bottom: 8px }
.halves { grid-template-columns: repeat(auto-fit, minmax(min(480px, 100%), 1fr)) }
.figures { grid-template-columns: repeat(auto-fit, minmax(160px, 1fr)) }
.figures div { padding-block: 10px }
.figures dd { font-size: 24px; font-weight: 600; letter-spacing: -.02em }
.facts div { display: grid; grid-template-columns: 9.5em 1fr; align-items: baseline; padding: 4px 0 }
.parts { display: grid; gap: 10px 24px; grid-template-columns: repeat(auto-fill, minmax(190px, 1fr)) }
.parts li { margin: 0 }
.parts b { margin-right: 4px; font-weight: 600 }
.subject h2 { margin-top: 4px; font-size: 21px; letter-spacing: -.01em }
.subject .pill { vertical-align: middle; letter-spacing: 0 }
.attention { display: grid; gap: 8px; padding: 0; border: 0; background: none }
.note { padding: 10px 16px; border-left: 4px solid var(--tint); border-radius: 6px;
  background: color-mix(in srgb, var(--tint) 10%, var(--card)) }
.note > * + * { margin-top: 4px }
.note .heading { margin: 0 }
.note .heading > a { font-weight: 600 }
.lines { display: block; width: fit-content; margin-top: 6px; padding: 6px 12px; border-radius: 6px; background: var(--card) }
.note h3 .soft { display: inline-block }
.note h3 a { color: inherit }
.keys code { margin-right: 10px }
.pill { display: inline-block; padding: 1px 9px; border-radius: 99px; color: var(--level); font-size: 12.5px; font-weight: 600;
  white-space: nowrap; background: color-mix(in srgb, var(--tint) 14%, var(--card)) }

form, .filters, .pager { display: flex; flex-wrap: wrap; align-items: center; gap: 8px }
form { margin-bottom: 6px; column-gap: 16px }
#search { flex: 0 1 320px; padding: 6px 10px }
::placeholder { color: var(--soft) }
.filters a { padding: 4px 12px; border: 1px solid var(--rule); border-radius: 99px; color: var(--ink); text-decoration: none }
.filters a:hover { border-color: var(--accent) }
.filters [aria-current=true] { border-color: var(--accent); background: var(--accent); color: var(--card) }
.pager { justify-content: end; gap: 18px; padding-top: 10px; border-top: 1px solid var(--rule) }
table { width: 100%; border-collapse: collapse }
th, td { padding: 7px 16px 7px 0; text-align: left; vertical-align: baseline; white-space: nowrap }
th:last-child, td:last-child { padding-right: 0 }
th { position: sticky; top: var(--bar); background: var(--card); box-shadow: inset 0 -1px var(--rule) }
th a { color: inherit; text-decoration-style: dotted; text-underline-offset: 3px }
th [aria-current=true] { color: var(--ink); font-weight: 600 }
tr + tr { border-top: 1px solid var(--rule) }
td.title { white-space: normal }
td.text { white-space: pre-wrap }
td.title:has(time), th.title + .badge:nth-last-child(2) { width: 1px }
.number { text-align: right }
a.name { font-weight: 600; text-decoration: none }
a.name:hover, h3 a.name { text-decoration: underline }
.cause { color: var(--ink) }
.remark { color: var(--warn) }

.chart { padding: 8px 0 22px 42px }
.chart > svg { display: block; width: 100%; height: 96px }
svg { overflow: visible }
svg line { stroke: var(--rule) }
svg text { fill: var(--soft); font-size: 11px }
.staged { fill: var(--pale); color: var(--pale) }
.merged { fill: var(--accent); color: var(--accent) }
.line { fill: none; stroke: var(--accent); stroke-width: 2; stroke-linejoin: round; vector-effect: non-scaling-stroke }
.area { fill: var(--accent); opacity: .12 }

/* On a narrow screen a row becomes a small card, and each figure has its column's name above it. */
@media (max-width: 1099px) {
  thead { display: none }
  table, tbody { display: block }
  tr { display: flex; flex-wrap: wrap; gap: 2px 16px; padding: 10px 0; border-top: 1px solid var(--rule) }
  tr::after { content: ""; order: 1; flex-basis: 100% }
  td, td.number { order: 2; padding: 0; text-align: left }
  td:empty { display: none }
  td:not(.title, .badge, .text)::before { content: attr(data-name); display: block; color: var(--soft); font-size: 11.5px }
  td.title { order: 0; flex: 1 1 0 }
  td.badge { order: 0; text-align: right }
  td.text { flex-basis: 100% }
  time { white-space: normal }
}
@media (max-width: 699px) {
  header div, main, footer { padding-inline: 12px }
  header div { height: auto; min-height: var(--bar); flex-wrap: wrap; padding-block: 6px }
  h1 { order: 1; flex-basis: 100%; font-size: 17px; white-space: normal }
  #read-at { display: none }
  section, .figures div { padding-inline: 12px }
  .figures { gap: 8px; grid-template-columns: 1fr 1fr }
  .figures dd { font-size: 20px }
  .figures div:last-child { grid-column: span 2 }
  .subject h2 { font-size: 17px }
  #search { flex-basis: 100%; font-size: 16px }
}
`;
