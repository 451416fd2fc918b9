import { createHash } from "node:crypto";

/** Draws that depend on nothing but the seed. */
export class Random {
  private draws = 0;

  constructor(private readonly seed: string) {}

  /** Both ends are included. */
  integer(least: number, most: number): number {
    const digest = createHash("sha256")
      .update(`${this.seed}/${this.draws++}`)
      .digest();
    return least + (digest.readUInt32BE() % (most - least + 1));
  }

  chance(probability: number): boolean {
    return this.integer(0, 999) < 1000 * probability;
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.integer(0, items.length - 1)] as Item;
  }

  several<Item>(least: number, most: number, draw: () => Item): Item[] {
    return Array.from({ length: this.integer(least, most) }, draw);
  }
}
