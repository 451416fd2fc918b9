import { LRUCache } from "lru-cache";
import type { Shape } from "../../model/change.js";

const NO_TYPES: Shape = {};

/** Gives one `Shape` object to all records with the same keys and types, so that later steps compare by identity. */
export class Shapes {
  private readonly byTypes = new WeakMap<Shape, LRUCache<string, Shape>>();
  private last: { types: Shape; shape: Shape } | undefined;

  /** `types` is the shape of the record's schema, if it has one. */
  withKeys(keys: string[] | undefined, types: Shape | undefined): Shape | undefined {
    if (!keys) return types;
    const base = types ?? NO_TYPES;
    if (this.last?.types !== base || !sameNames(this.last.shape.keys, keys)) {
      this.last = { types: base, shape: this.lookUp(keys, base) };
    }
    return this.last.shape;
  }

  private lookUp(keys: string[], types: Shape): Shape {
    let shapes = this.byTypes.get(types);
    if (!shapes) {
      // The option `max` would allocate all its entries at once, for every schema.
      shapes = new LRUCache({ maxSize: 10_000, sizeCalculation: () => 1 });
      this.byTypes.set(types, shapes);
    }
    const id = JSON.stringify(keys);
    if (!shapes.has(id)) shapes.set(id, { ...types, keys });
    return shapes.get(id) as Shape;
  }
}

function sameNames(known: string[] | undefined, names: string[]): boolean {
  return known?.length === names.length && known.every((name, index) => name === names[index]);
}
