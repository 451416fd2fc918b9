import { type Content, html } from "./html.js";

const WHOLE = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact" });
const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
] as const;

export function number(value: number): string {
  return WHOLE.format(value);
}

export function compact(value: number): string {
  return COMPACT.format(value);
}

export function plural(count: number, one: string, many = `${one}s`): string {
  return `${number(count)} ${count === 1 ? one : many}`;
}

/** Such as `45s` or `2h 5m`: the two largest units, so that a growing lag is seen to grow. */
export function span(seconds: number): string {
  const index = UNITS.findIndex(([, size]) => seconds >= size);
  const [large, small] = [UNITS[index], UNITS[index + 1]];
  if (!large) return "0s";
  const rest = small && Math.floor((seconds % large[1]) / small[1]);
  return `${Math.floor(seconds / large[1])}${large[0]}${rest ? ` ${rest}${small[0]}` : ""}`;
}

/** Formats a time in UTC, to the second. A source may send a time that JavaScript cannot read, which stays as it is. */
export function moment(time: string | number | null | undefined): string {
  if (time === null || time === undefined) return "–";
  const iso: string | null = new Date(time).toJSON();
  return iso?.replace("T", " ").replace(/\.\d+Z$/, "") ?? String(time);
}

/** A DDL statement or a cause may be of any length. */
export function shortened(text: string, most = 600): string {
  return text.length > most ? `${text.slice(0, most).toWellFormed()}…` : text;
}

/** A message has its settings and commands in backticks, and may end with lines of YAML to paste. */
export function withCode(text: string): Content {
  const [sentences = "", lines] = text.split(/\n((?:map:| {2}).*)/s);
  const parts = sentences
    .split(/`([^`]+)`/)
    .map((part, index) => (index % 2 === 1 ? html`<code>${part}</code>` : part));
  return [parts, lines && html`<code class="lines">${lines}</code>`];
}
