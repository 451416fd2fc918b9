/** A 52-bit hash. Equal hashes only suggest equal texts, so a caller must then compare those or take a slower way. */
export function hashOf(text: string): number {
  let [low, high] = [0x811c9dc5 | 0, text.length];
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    low = Math.imul(low ^ code, 0x9e3779b1);
    low ^= low >>> 15;
    high = Math.imul(high ^ code, 0x5f356495);
    high ^= high >>> 13;
  }
  return (high >>> 12) * 2 ** 32 + (low >>> 0);
}

/** The hashes that occur more than once. A `Set` of them all would make an object of each. */
export function repeatedAmong(hashes: ArrayLike<number>): Set<number> {
  const repeated = new Set<number>();
  const slots = new Float64Array(2 ** (33 - Math.clz32(hashes.length))).fill(-1);
  for (let at = 0, mask = slots.length - 1; at < hashes.length; at++) {
    const hash = hashes[at] as number;
    let slot = hash & mask;
    while (slots[slot] !== -1 && slots[slot] !== hash) slot = (slot + 1) & mask;
    if (slots[slot] === hash) repeated.add(hash);
    slots[slot] = hash;
  }
  return repeated;
}
