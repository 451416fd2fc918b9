/** A set of row numbers of one data file. Row `n` is bit `n % 8` of byte `n / 8`, counted from the lowest bit. */
export class RowSet {
  private bytes = Buffer.alloc(0);
  private usedBytes = 0;
  private count = 0;

  get size(): number {
    return this.count;
  }

  /** The bits up to the last row of the set. */
  get bits(): Buffer {
    return this.bytes.subarray(0, this.usedBytes);
  }

  add(row: number): void {
    const at = row >>> 3;
    if (at >= this.usedBytes) this.growTo(at + 1);
    const before = this.bytes[at] as number;
    const after = before | (1 << (row & 7));
    this.bytes[at] = after;
    if (after !== before) this.count++;
  }

  /** Adds the rows of `bits`, whose first bit stands for `firstRow`, which is a multiple of 8. */
  addBits(bits: Uint8Array, firstRow = 0): void {
    const start = firstRow >>> 3;
    const length = bits.findLastIndex((byte) => byte !== 0) + 1;
    if (start + length > this.usedBytes) this.growTo(start + length);
    for (let at = 0; at < length; at++) {
      const before = this.bytes[start + at] as number;
      this.bytes[start + at] = before | (bits[at] as number);
      this.count += BITS_SET[(bits[at] as number) & ~before] as number;
    }
  }

  private growTo(length: number): void {
    if (length > this.bytes.length) this.bytes = Buffer.concat([this.bytes], 2 * length);
    this.usedBytes = length;
  }
}

const BITS_SET = Uint8Array.from({ length: 256 }, (_, byte) => byte.toString(2).replaceAll("0", "").length);

export function countBits(bits: Uint8Array): number {
  let count = 0;
  for (let at = 0; at < bits.length; at++) count += BITS_SET[bits[at] as number] as number;
  return count;
}
