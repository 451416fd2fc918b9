import ms from "ms";

export function number(value: number): string {
  return value.toLocaleString("en");
}

export function compact(value: number): string {
  return value.toLocaleString("en", { notation: "compact" });
}

export function span(seconds: number): string {
  return seconds === 0 ? "0s" : ms(seconds * 1000);
}

/** Formats a time in UTC, to the second. */
export function moment(time: string | number | null): string {
  if (time === null) return "–";
  const iso = new Date(time).toISOString();
  return iso.replace("T", " ").replace(/\.\d+Z$/, "");
}

/** A DDL statement or a cause may be of any length. */
export function shortened(text: string): string {
  return text.length > 600 ? `${text.slice(0, 600).toWellFormed()}…` : text;
}
