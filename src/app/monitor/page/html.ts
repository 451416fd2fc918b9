/** Markup that `html` made, and which it therefore does not escape again. */
export class Html {
  constructor(readonly markup: string) {}
}

export type Content = Html | string | number | false | null | undefined | Content[];

/** A template tag that escapes every value, for an element or a quoted attribute, unless it is `Html` already. */
export function html(parts: TemplateStringsArray, ...values: Content[]): Html {
  return new Html(String.raw({ raw: parts }, ...values.map(render)));
}

function render(content: Content): string {
  if (content instanceof Html) return content.markup;
  if (Array.isArray(content)) return content.map(render).join("");
  if (content === false) return "";
  return String(content ?? "").replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
