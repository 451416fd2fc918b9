import type { Dialect } from "../change.js";
import { Unsupported } from "./parsed-ddl.js";

export interface Token {
  /** A `group` is a pair of parentheses with all that is in it. `unclosed` is a quote or comment that never ends. */
  kind: "word" | "quoted" | "string" | "number" | "symbol" | "group" | "unclosed";
  /** Without quotes and escapes. */
  text: string;
  children?: Token[];
}

/** A token with its offsets in the statement. */
export type PlacedToken = Token & { start: number; end: number };

type Rule = [pattern: RegExp, kind: Token["kind"] | "blank", read?: (match: RegExpExecArray) => string];

const MYSQL_ESCAPES: Record<string, string> = { 0: "\0", b: "\b", n: "\n", r: "\r", t: "\t", Z: "\x1a" };

const DIALECT_RULES: Record<Dialect, Rule[]> = {
  oracle: [
    [/n?q'(?:\[(.*?)\]|\{(.*?)\}|\((.*?)\)|<(.*?)>|([^\s[{(<])(.*?)\5)'/isy, "string", alternativelyQuoted],
    [/n?q'.*/isy, "unclosed"],
  ],
  mysql: [
    // MySQL runs what is inside /*!50100 ... */, so only the marks are blank.
    [/#.*|\/\*M?!\d*|\*\//y, "blank"],
    [/`((?:[^`]|``)*)`/y, "quoted", undoubled("`")],
    [/(?:n|_utf8\w*)?(')((?:[^'\\]|\\.|'')*)'/isy, "string", unescapedMysql],
    [/(")((?:[^"\\]|\\.|"")*)"/sy, "quoted", unescapedMysql],
  ],
  postgresql: [
    [/\$(\w*)\$(.*?)\$\1\$/sy, "string", (match) => match[2] ?? ""],
    [/\$\w*\$.*/sy, "unclosed"],
  ],
  sqlserver: [
    [/\[((?:[^\]]|\]\])*)\]/y, "quoted", undoubled("]")],
    [/\[.*/sy, "unclosed"],
  ],
};

const COMMON_RULES: Rule[] = [
  [/[\s\0]+|--.*|\/\*[\s\S]*?\*\//y, "blank"],
  [/n?'((?:[^']|'')*)'/iy, "string", undoubled("'")],
  [/"((?:[^"]|"")*)"/y, "quoted", undoubled('"')],
  [/(?:['"]|\/\*).*/sy, "unclosed"],
  [/(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?(?![\p{L}\d_])/iuy, "number"],
  [/[\p{L}\p{N}_][\p{L}\p{M}\p{N}_$#]*/uy, "word"],
  [/::|./sy, "symbol"],
];

/** The tokens of a statement, without blanks and comments. */
export function* tokenize(statement: string, dialect: Dialect): Generator<PlacedToken> {
  const rules = [...DIALECT_RULES[dialect], ...COMMON_RULES];
  for (let offset = 0; offset < statement.length; ) {
    for (const [pattern, kind, read] of rules) {
      pattern.lastIndex = offset;
      const match = pattern.exec(statement);
      if (!match) continue;
      offset += match[0].length;
      if (kind !== "blank") yield { kind, text: read?.(match) ?? match[0], start: match.index, end: offset };
      break;
    }
  }
}

/** Makes each pair of parentheses one token. */
export function nest(tokens: Token[]): Token[] {
  const outer: Token[][] = [];
  let current: Token[] = [];
  for (const token of tokens) {
    if (token.kind === "unclosed") throw new Unsupported("a quote or comment is not closed");
    if (is(token, "(")) {
      const children: Token[] = [];
      current.push({ kind: "group", text: "(...)", children });
      outer.push(current);
      current = children;
    } else if (is(token, ")")) {
      const parent = outer.pop();
      if (!parent) throw new Unsupported("its parentheses do not match");
      current = parent;
    } else current.push(token);
  }
  if (outer.length > 0) throw new Unsupported("its parentheses do not match");
  return current;
}

/** Whether `token` is this upper-case keyword or symbol, and not a quoted name or a string that reads the same. */
export function is(token: Token | undefined, keyword: string): boolean {
  const isBare = token?.kind === "word" || token?.kind === "symbol" || token?.kind === "group";
  return isBare && token.text.toUpperCase() === keyword;
}

function undoubled(quote: string): (match: RegExpExecArray) => string {
  return ([, text = ""]) => text.replaceAll(quote + quote, quote);
}

function alternativelyQuoted(match: RegExpExecArray): string {
  return match[1] ?? match[2] ?? match[3] ?? match[4] ?? match[6] ?? "";
}

function unescapedMysql([, quote = "", text = ""]: RegExpExecArray): string {
  return text.replace(new RegExp(`\\\\([^%_])|${quote}${quote}`, "g"), (_, escaped?: string) =>
    escaped === undefined ? quote : (MYSQL_ESCAPES[escaped] ?? escaped),
  );
}
