import { type Pair, parseLines } from "dot-properties";
import { codeOf, messageOf, StagemergeError } from "../../model/errors.js";
import { EncodingError, readTextFile } from "../../model/values/text.js";

export interface Property {
  name: string;
  value: string;
  place: string;
}

/** One handler's properties, by what follows the handler's name, in lower case. */
export type Handler = Map<string, Property>;

/** A Replicat's Java properties. Values may be secret, so messages quote only those that stagemerge takes. */
export class PropertiesFile {
  private readonly properties = new Map<string, Property>();

  private constructor(text: string, file: string) {
    for (const node of parseLines(text, true)) {
      if (node.type !== "PAIR") continue;
      const { key: name, value, range } = node as Required<Pair>;
      const place = `${file}:${text.slice(0, range[0]).split(/\r\n?|\n/).length}`;
      this.properties.set(name.toLowerCase(), { name, value: value.trim(), place });
    }
    const rewriting = this.matching(/^gg\.(schema|content)replaceregex/)[0];
    if (rewriting) {
      const fix = "Remove it. Names can be changed by `target` and `renameColumns` in `map`.";
      throw refuse(rewriting, "would change the data, and is not supported", fix);
    }
  }

  /** Undefined if there is no such file. */
  static async read(path: string, shown: string): Promise<PropertiesFile | undefined> {
    const text = await readTextFile(path).catch((cause: unknown) => {
      if (codeOf(cause) === "ENOENT") return undefined;
      if (cause instanceof EncodingError) {
        const fix = "Save it as UTF-8. Outside comments, write other characters than ASCII as Java's \\uXXXX.";
        throw new StagemergeError("config", `${shown}:${cause.linesBefore + 1}: ${cause.message}`, { fix });
      }
      throw new StagemergeError("config", `Cannot read ${shown}: ${messageOf(cause)}`, { fix: "Check its rights." });
    });
    return text === undefined ? undefined : new PropertiesFile(text, shown);
  }

  /** Finds a property of the handlers in use. If they disagree, the error tells the user to write `setting` instead. */
  find(name: string, setting: string): Property | undefined {
    const pattern = new RegExp(`^gg\\.(event)?handler\\.[^.]+\\.${name}$`, "i");
    const [first, ...others] = this.matching(pattern).filter((property) => this.isInUse(property));
    const rival = others.find(({ value }) => value !== first?.value);
    if (rival) throw refuse(rival, `differs from the one at ${first?.place}`, `Set \`${setting}\`.`);
    return first;
  }

  /** The handlers in use that have this type. */
  handlers(type: string): Handler[] {
    const handlers = new Map<string, Handler>();
    for (const property of this.matching(/^gg\.handler\./).filter((property) => this.isInUse(property))) {
      const [, , handler = "", ...rest] = property.name.toLowerCase().split(".");
      handlers.set(handler, (handlers.get(handler) ?? new Map()).set(rest.join("."), property));
    }
    return [...handlers.values()].filter((handler) => handler.get("type")?.value.toLowerCase() === type);
  }

  private isInUse({ name }: Property): boolean {
    const handlerList = this.properties.get("gg.handlerlist")?.value.toLowerCase();
    const [, kind, handler = ""] = name.toLowerCase().split(".");
    return kind === "eventhandler" || (handlerList?.split(/\s*,\s*/).includes(handler) ?? true);
  }

  private matching(pattern: RegExp): Property[] {
    return [...this.properties].flatMap(([name, property]) => (pattern.test(name) && property.value ? [property] : []));
  }
}

export function refuse({ place, name }: Property, cause: string, fix: string): StagemergeError {
  return new StagemergeError("config", `${place}: ${name} ${cause}`, { fix });
}
