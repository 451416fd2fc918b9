/** A set of row numbers of one data file. Row `n` is bit `n % 8` of byte `n / 8`, counted from the lowest bit. */
export class RowSet {
  private bytes = Buffer.alloc(0);
  private usedBytes = 0;

  /** All later bits are clear. */
  get bits(): Buffer {
    return this.bytes.subarray(0, this.usedBytes);
  }

  has(row: number): boolean {
    return ((this.bytes[row >>> 3] ?? 0) & (1 << (row & 7))) !== 0;
  }

  add(row: number): void {
    const at = row >>> 3;
    this.growTo(at + 1);
    this.bytes[at] = (this.bytes[at] as number) | (1 << (row & 7));
  }

  /** Overwrites the bits from `firstRow` on, which is a multiple of 8. */
  setBits(firstRow: number, bits: Uint8Array): void {
    this.growTo(firstRow / 8 + bits.length);
    this.bytes.set(bits, firstRow / 8);
  }

  private growTo(length: number): void {
    if (length <= this.usedBytes) return;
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
