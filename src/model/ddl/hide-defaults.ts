// A column's default is a value of its rows, so that of a masked or excluded column must not be stored or shown either.

import type { Ddl, Dialect } from "../change.js";
import { findByName } from "../names.js";
import { is, type PlacedToken, tokenize } from "./tokens.js";

/** A statement that is read again takes this for a default that is not known. */
const HIDDEN = "hidden";

/** The DDL without the defaults of these columns. */
export function withoutDefaults(ddl: Ddl, names: string[]): Ddl {
  const columns = ddl.columns?.map((column) =>
    column.fill !== undefined && findByName(names, column.name, String) ? { ...column, fill: HIDDEN } : column,
  );
  return { ...ddl, statement: hideDefaults(ddl.statement, ddl.dialect, names), columns };
}

/** Replaces the literals in the defaults of these columns. It goes by tokens, since the statement may be one that is not understood. */
export function hideDefaults(statement: string, dialect: Dialect, names: string[]): string {
  if (names.length === 0 || !/DEFAULT/i.test(statement)) return statement;
  const namesColumn = ({ kind, text }: PlacedToken): boolean =>
    (kind === "word" || kind === "quoted") && findByName(names, text, String) !== undefined;
  const isLiteral = ({ kind, text, start }: PlacedToken): boolean =>
    ["string", "number", "unclosed"].includes(kind) ||
    (kind === "word" && /^(\d|TRUE$|FALSE$)/i.test(text)) ||
    (dialect === "mysql" && statement[start] === '"');
  const literals = new Set<PlacedToken>();
  for (const item of itemsOf([...tokenize(statement, dialect)])) {
    const start = item.findIndex((token) => is(token, "DEFAULT"));
    if (start < 0 || !item.some(namesColumn)) continue;
    const end = item.findIndex((token, at) => at > start && is(token, "COMMENT"));
    for (const token of item.slice(start, end < 0 ? undefined : end).flatMap(withInner))
      if (isLiteral(token)) literals.add(token);
  }
  return [...literals]
    .sort((a, b) => b.start - a.start)
    .reduce((text, { start, end }) => text.slice(0, start) + HIDDEN + text.slice(end), statement);
}

/** An opening parenthesis has the tokens up to its closing one. */
type Nested = PlacedToken & { inner?: Nested[] };

/** The parts between commas, at every depth of parentheses. Those need not match. */
function itemsOf(tokens: Nested[]): Nested[][] {
  const items: Nested[][] = [[]];
  const open: { item: Nested[]; inner: Nested[] }[] = [{ item: items[0] as Nested[], inner: [] }];
  for (const token of tokens) {
    if (is(token, ")") && open.length > 1) open.pop();
    const level = open.at(-1) as (typeof open)[number];
    level.item.push(token);
    level.inner.push(token);
    if (is(token, "(")) {
      token.inner = [];
      open.push({ item: [], inner: token.inner });
    } else if (is(token, ",") || is(token, ";")) level.item = [];
    else continue;
    items.push((open.at(-1) as typeof level).item);
  }
  return items;
}

function withInner(token: Nested): Nested[] {
  const all = [token];
  for (const { inner = [] } of all) for (const child of inner) all.push(child);
  return all;
}
