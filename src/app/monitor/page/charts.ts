import { MINUTES_KEPT, type Minute } from "../timeline.js";
import { compact, number, span } from "./format.js";
import { type Content, type Html, html } from "./html.js";

/** The plot has one unit of width for each minute, and this height. It is stretched to its card, while the labels are not. */
const HEIGHT = 100;

/** Tops for an axis of seconds whose halves are round too. */
const LAG_TOPS = [10, 30, 60, 120, 240, 600, 1200, 1800, 3600, 7200, 21_600, 43_200];
const TWO_DAYS = 172_800;

export function throughputChart(minutes: Minute[]): Html {
  const peak = Math.max(10, ...minutes.flatMap(({ staged, merged }) => [staged, merged]));
  const unit = 2 * 10 ** Math.floor(Math.log10(peak / 2));
  const top = Math.ceil(peak / unit) * unit;
  const bar = (kind: "staged" | "merged", value: number, x: number): Content => {
    const height = Math.max(heightOf(value, top), 1);
    const place = html`x="${x}" y="${HEIGHT - height}" width=".4" height="${height}"`;
    return value > 0 && html`<rect class="${kind}" ${place}><title>${number(value)} ${kind}</title></rect>`;
  };
  const bars = minutes.map(({ staged, merged }, x) => [bar("staged", staged, x), bar("merged", merged, x + 0.4)]);
  return chart("Changes staged and merged per minute", top, compact, bars);
}

export function lagChart(minutes: Minute[]): Html {
  const peak = Math.max(...minutes.map(({ lagSeconds }) => lagSeconds));
  const top = LAG_TOPS.find((seconds) => seconds >= peak) ?? Math.ceil(peak / TWO_DAYS) * TWO_DAYS;
  const line = minutes.map(({ lagSeconds }, x) => `${x + 0.5},${HEIGHT - heightOf(lagSeconds, top)}`).join(" ");
  const marks = html`<polygon class="area" points=".5,${HEIGHT} ${line} ${MINUTES_KEPT - 0.5},${HEIGHT}"/><polyline class="line" points="${line}"/>`;
  return chart(`The longest lag in each minute, at most ${span(peak)}`, top, span, marks);
}

function chart(name: string, top: number, label: (value: number) => string, marks: Content): Html {
  const grid = [0, 50, 100].map(
    (y) =>
      html`<line x2="100%" y1="${y}%" y2="${y}%"/><text x="-8" y="${y}%" dy="4" text-anchor="end">${label(top - (top * y) / 100)}</text>`,
  );
  return html`<div class="chart"><svg role="img" aria-label="${name}">${grid}
<svg viewBox="0 0 ${MINUTES_KEPT} ${HEIGHT}" preserveAspectRatio="none" aria-hidden="true">${marks}</svg>
<text y="100%" dy="18">${MINUTES_KEPT} min ago</text><text x="100%" y="100%" dy="18" text-anchor="end">now</text></svg></div>`;
}

function heightOf(value: number, top: number): number {
  return Math.round((value / top) * HEIGHT);
}
