import { valueAt } from "../../model/values/exact-json.js";
import { type JsonScanner, Kind, type Token } from "../../model/values/json-scanner.js";
import type { MemberName } from "../../model/values/member-name.js";
import type { Value, ValueObject } from "../../model/values/value.js";

const KEPT_LAYOUTS = 8;

/** The object that serves all records with these members. */
interface Layout {
  names: MemberName[];
  values: Value[];
  object: ValueObject;
}

/**
 * Parses what a record has beside its images. That is nearly the same from one record to the next, so the last object
 * with the same members is used again, and only the values that differ are set. It is valid until the next `read`.
 */
export class MetadataReader {
  private readonly layouts: Layout[] = [];
  private readonly tokens: Token[] = [];
  private source: MetadataReader | undefined;

  /** Reads an object's members, other than the two that are left out. */
  read(scanner: JsonScanner, token: Token, before?: Token, after?: Token): ValueObject {
    const { tokens } = this;
    let count = 0;
    for (let member = token + 1, end = scanner.next(token); member < end; member = scanner.next(member))
      if (member !== before && member !== after) tokens[count++] = member;
    const { names, values, object } = this.layoutOf(scanner, count);
    for (let index = 0; index < count; index++) {
      const member = tokens[index] as Token;
      const name = (names[index] as MemberName).text;
      const isSource = scanner.kind(member) === Kind.object && name === "source";
      const value = isSource ? this.readSource(scanner, member) : valueAt(scanner, member);
      if (value !== values[index]) object[name] = values[index] = value;
    }
    return object;
  }

  private readSource(scanner: JsonScanner, token: Token): ValueObject {
    this.source ??= new MetadataReader();
    return this.source.read(scanner, token);
  }

  private layoutOf(scanner: JsonScanner, count: number): Layout {
    const { layouts, tokens } = this;
    for (const layout of layouts) {
      const { names } = layout;
      let same = 0;
      while (names.length === count && same < count && names[same] === scanner.nameOf(tokens[same] as Token)) same++;
      if (same === count && names.length === count) return layout;
    }
    const names = tokens.slice(0, count).map((member) => scanner.nameOf(member));
    // V8 reads the members of a parsed object quickly however many there are, and `__proto__` is a member like any other.
    const object = JSON.parse(`{${names.map(({ text }) => `${JSON.stringify(text)}:null`).join()}}`);
    const layout = { names, values: names.map(() => null), object };
    if (layouts.unshift(layout) > KEPT_LAYOUTS) layouts.pop();
    return layout;
  }
}
