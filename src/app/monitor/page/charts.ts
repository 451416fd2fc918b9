import { MINUTES_KEPT, type Minute } from "../timeline.js";
import { compact, number, span } from "./format.js";
import { type Html, html } from "./html.js";

const WIDTH = 580;
const HEIGHT = 160;
const PLOT = { left: 40, top: 10, bottom: 138 };
const STEP = (WIDTH - PLOT.left) / MINUTES_KEPT;

/** Tops for an axis of seconds whose halves are round too. */
const LAG_TOPS = [10, 30, 60, 120, 240, 600, 1200, 1800, 3600, 7200, 21_600, 43_200];
const TWO_DAYS = 172_800;

export function throughputChart(minutes: Minute[]): Html {
  const peak = Math.max(10, ...minutes.flatMap(({ staged, merged }) => [staged, merged]));
  const unit = 2 * 10 ** Math.floor(Math.log10(peak / 2));
  const top = Math.ceil(peak / unit) * unit;
  const bar = (kind: "staged" | "merged", value: number, x: number): Html | false =>
    value > 0 &&
    html`<rect class="${kind}" x="${x}" y="${yOf(value, top)}" width="${STEP * 0.4}" height="${PLOT.bottom - yOf(value, top)}"
      ><title>${number(value)} ${kind}</title></rect>`;
  const bars = minutes.map(({ staged, merged }, index) => [
    bar("staged", staged, xOf(index)),
    bar("merged", merged, xOf(index + 0.4)),
  ]);
  return frame("Changes staged and merged per minute", top, compact, html`${bars}`);
}

export function lagChart(minutes: Minute[]): Html {
  const peak = Math.max(...minutes.map(({ lagSeconds = 0 }) => lagSeconds));
  const top = LAG_TOPS.find((seconds) => seconds >= peak) ?? Math.ceil(peak / TWO_DAYS) * TWO_DAYS;
  const points = minutes.flatMap(({ lagSeconds }, index) =>
    lagSeconds === undefined ? [] : [{ x: xOf(index + 0.5), y: yOf(lagSeconds, top) }],
  );
  const line = points.map(({ x, y }) => `${x},${y}`).join(" ");
  const [first, last] = [points[0], points.at(-1)];
  const marks =
    first &&
    last &&
    html`<polygon class="area" points="${first.x},${PLOT.bottom} ${line} ${last.x},${PLOT.bottom}"/>
      <polyline class="line" points="${line}"/><circle class="merged" cx="${last.x}" cy="${last.y}" r="3"/>`;
  return frame("The longest lag in each minute", top, span, html`${marks}`);
}

function frame(name: string, top: number, label: (value: number) => string, marks: Html): Html {
  const grid = [0, top / 2, top].map((value) => {
    const y = yOf(value, top);
    return html`<line x1="${PLOT.left}" x2="${WIDTH}" y1="${y}" y2="${y}"/>
      <text x="${PLOT.left - 8}" y="${y + 4}" text-anchor="end">${label(value)}</text>`;
  });
  return html`<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="${name}">${grid}${marks}
    <text x="${xOf(0)}" y="${HEIGHT - 4}">${MINUTES_KEPT} min ago</text>
    <text x="${xOf(MINUTES_KEPT / 2)}" y="${HEIGHT - 4}" text-anchor="middle">${MINUTES_KEPT / 2} min ago</text>
    <text x="${WIDTH}" y="${HEIGHT - 4}" text-anchor="end">now</text></svg>`;
}

function xOf(minute: number): number {
  return PLOT.left + minute * STEP;
}

function yOf(value: number, top: number): number {
  return PLOT.bottom - (value / top) * (PLOT.bottom - PLOT.top);
}
