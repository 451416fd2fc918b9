import { StagemergeError } from "../../model/errors.js";

interface Token {
  text: string;
  line: number;
}

const PART = String.raw`(?:"[^".\n]+"|[\p{L}\p{M}\p{N}_$#*?]+)`;
const NAME = new RegExp(String.raw`^${PART}(?:\.${PART})*$`, "u");
const TOKEN = /--.*|\n|'[^'\n]*'|(?:"[^"\n]*"|(?!--)[^\s,;()=&'"])+|\S/g;
const COMMENT_LINE = /^[^\S\n]*COMMENT\b.*/gim;

/** One parameter of a parameter file, read from left to right. */
export class Statement {
  private at = 1;

  constructor(
    private readonly file: string,
    private readonly tokens: [Token, ...Token[]],
  ) {}

  get keyword(): string {
    return this.tokens[0].text.toUpperCase();
  }

  /** `FILE:LINE` of what was read last. */
  get place(): string {
    return `${this.file}:${this.tokens[this.at - 1]?.line}`;
  }

  get done(): boolean {
    return this.at >= this.tokens.length;
  }

  next(): string {
    if (this.done) throw this.refuse(`${this.keyword} ends too soon`, "Complete it. & continues a line.");
    return (this.tokens[this.at++] as Token).text;
  }

  /** Reads the next word if it is one of these. */
  take<Word extends string>(...words: Word[]): Word | undefined {
    const found = words.find((word) => word === this.tokens[this.at]?.text.toUpperCase());
    if (found) this.at++;
    return found;
  }

  expect(word: string): void {
    if (!this.take(word)) throw this.unexpected(this.next(), word);
  }

  end(): void {
    if (!this.done) throw this.unexpected(this.next(), `the end of ${this.keyword}`);
  }

  /** Reads a list of the form `(item, item)`. */
  list<Item>(item: () => Item): Item[] {
    this.expect("(");
    const items = [item()];
    while (this.take(",")) items.push(item());
    this.expect(")");
    return items;
  }

  skipParentheses(): void {
    this.expect("(");
    for (let depth = 1; depth > 0; ) {
      const text = this.next();
      depth += Number(text === "(") - Number(text === ")");
    }
  }

  /** Reads a name with one of these numbers of parts, and returns it without its quotes. */
  name(what: string, ...parts: number[]): string {
    const text = this.next();
    if (NAME.test(text) && parts.includes(text.split(".").length)) return text.replaceAll('"', "");
    throw this.unexpected(text, what);
  }

  tableName(): string {
    return this.name("SCHEMA.TABLE or CONTAINER.SCHEMA.TABLE", 2, 3);
  }

  unexpected(text: string, wanted: string): StagemergeError {
    const shown = text.startsWith("'") ? "a literal" : text.slice(0, 80);
    return this.refuse(`found ${shown} where ${wanted} is expected`);
  }

  refuse(cause: string, fix = "docs/how-to/replicat.md lists what is supported."): StagemergeError {
    return new StagemergeError("config", `${this.place}: ${cause}`, { fix });
  }
}

/** Splits a file into parameters. A MAP ends with `;`, and any other with its line, unless `&` continues that. */
export function statementsOf(source: string, file: string): Statement[] {
  const statements: Statement[] = [];
  let tokens: Token[] = [];
  let line = 1;
  let continues = false;
  const isMap = (): boolean => tokens[0]?.text.toUpperCase() === "MAP";
  for (const [text] of `${source.replace(/\r\n?/g, "\n").replace(COMMENT_LINE, "")}\n;`.matchAll(TOKEN)) {
    if (text.startsWith("--")) continue;
    if (text === ";" || (text === "\n" && !continues && !isMap())) {
      if (tokens[0]) statements.push(new Statement(file, [tokens[0], ...tokens.slice(1)]));
      tokens = [];
    } else if (text !== "\n" && text !== "&") tokens.push({ text, line });
    if (text === "\n") line++;
    else continues = text === "&";
  }
  return statements;
}
