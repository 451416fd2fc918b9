import type { Facts } from "./environment.js";
import { type Finding, isMet, type Outcome, type Series } from "./measures/measure.js";

/** A measure that failed, by a wrong table or otherwise, has no figures. */
export type Result = { name: string; title: string } & (Outcome | { error: string });

const NAME_WIDTH = 30;

export function formatResult(result: Result): string {
  const lines =
    "error" in result
      ? [`FAILED: ${result.error}`]
      : [result.sizes, ...result.series.flatMap(withBeside).map(formatSeries), ...result.findings.map(formatFinding)];
  return `${[`${result.name}: ${result.title}`, ...lines].join("\n  ")}\n`;
}

export function formatEnding(facts: Facts, results: Result[]): string {
  const verdicts = verdictsOf(results);
  const failed = results.filter((result) => "error" in result).length;
  return [
    ...Object.entries(facts).map(([name, fact]) => `${name.padEnd(12)}${fact}`),
    "",
    `Targets met: ${verdicts.filter(Boolean).length} of ${verdicts.length}.`,
    failed > 0 ? `Measures that failed: ${failed}.` : "Every final table was right.",
  ].join("\n");
}

export function formatJson(facts: Facts, results: Result[]): string {
  const measures = results.map((result) =>
    "error" in result ? result : { ...result, findings: result.findings.map((one) => ({ ...one, met: isMet(one) })) },
  );
  return JSON.stringify({ environment: facts, measures }, undefined, 2);
}

/** For each target, whether it is met. */
export function verdictsOf(results: Result[]): boolean[] {
  return results.flatMap((result) => ("error" in result ? [] : result.findings.flatMap((one) => isMet(one) ?? [])));
}

function withBeside(series: Series): Series[] {
  return [series, ...(series.beside ?? []).map((other) => ({ ...other, name: `  ${other.name}` }))];
}

function formatSeries({ name, unit, median, min, max, samples }: Series): string {
  const spread = `median of ${samples.length}, from ${figure(min)} to ${figure(max)}`;
  return `${name.padEnd(NAME_WIDTH)}${`${figure(median)} ${unit}`.padStart(10)}  ${samples.length > 1 ? spread : "one sample"}`;
}

function formatFinding(finding: Finding): string {
  const { name, value, target } = finding;
  const verdict = target ? `target ${target.is} ${target.bound}: ${isMet(finding) ? "met" : "MISSED"}` : "no target";
  return `${figure(value)} ${name} (${verdict})`;
}

function figure(value: number): string {
  return value >= 100 ? value.toFixed(0) : value.toPrecision(3);
}
