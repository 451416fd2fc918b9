import { type Html, html } from "./html.js";

/** What a page shows. It is all in the URL's query, so that a link can be shared, and works under any path of a proxy. */
export interface Query {
  /** The page of this table. */
  table?: string;
  /** `ddl` or `discards`: a whole list, of all tables or of `table`. */
  list?: string;
  q?: string;
  state?: string;
  sort?: string;
  page?: string;
}

const NAMES: (keyof Query)[] = ["table", "list", "q", "state", "sort", "page"];

export function parseQuery(parameters: URLSearchParams): Query {
  return Object.fromEntries(NAMES.map((name) => [name, parameters.get(name) || undefined]));
}

export function linkTo(query: Query, anchor?: string): string {
  const given = NAMES.flatMap((name): [string, string][] => (query[name] ? [[name, query[name]]] : []));
  return `?${new URLSearchParams(given)}${anchor ? `#${anchor}` : ""}`;
}

export function tableLink(table: string): Html {
  return html`<a class="name" href="${linkTo({ table })}">${table}</a>`;
}
