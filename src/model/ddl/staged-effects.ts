import { parseExact, stringifyExact } from "../values/exact-json.js";
import type { Value } from "../values/value.js";
import type { DdlEffect } from "./parsed-ddl.js";

/** Effects are staged as exact JSON, since a default may be a long number. */
export function effectsText(effects: DdlEffect[]): string {
  return stringifyExact(effects.map(withoutUndefined));
}

export function effectsOf(ddl: { effects: string }): DdlEffect[] {
  return parseExact(ddl.effects) as unknown as DdlEffect[];
}

function withoutUndefined(effect: DdlEffect): Value {
  const { fill, ...rest } = effect as DdlEffect & { fill?: Value };
  return { ...JSON.parse(JSON.stringify(rest)), ...(fill === undefined ? {} : { fill }) };
}
