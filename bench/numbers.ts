import { InvalidArgumentError } from "commander";

export function positive(typed: string): number {
  const number = Number(typed);
  if (Number.isFinite(number) && number > 0) return number;
  throw new InvalidArgumentError("Give a number above 0.");
}

export function count(typed: string): number {
  if (Number.isInteger(positive(typed))) return Number(typed);
  throw new InvalidArgumentError("Give a whole number.");
}
