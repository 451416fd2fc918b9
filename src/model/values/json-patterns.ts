// Parts of regular expressions that match JSON without white space. A value must match in one way only: if it had two,
// a mismatch late in a wide row would be tried again with every combination of them.

/** The inside of a string that has no escapes. */
export const JSON_TEXT = String.raw`[^"\\\x00-\x1f]*`;

/** The inside of a string with any escapes but those of surrogates, which may lack their other half. */
export const JSON_ESCAPED_TEXT = String.raw`${JSON_TEXT}(?:\\(?:["\\/bfnrt]|u(?![dD][89a-fA-F])[\da-fA-F]{4})${JSON_TEXT})*`;

export const JSON_SCALAR = String.raw`(?:"${JSON_ESCAPED_TEXT}"|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|null|true|false)`;

export type MemberPattern = [name: string, value: string];

/** An object with any of these members, in this order, and so with none twice. */
export function membersPattern(members: MemberPattern[]): string {
  return `\\{${members.map((member) => `(?:${memberPattern(member)}(?:,(?=")|(?=\\})))?`).join("")}\\}`;
}

/** An object with all of these members, in this order. */
export function allMembersPattern(members: MemberPattern[]): string {
  return `\\{${members.map(memberPattern).join(",")}\\}`;
}

export function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

function memberPattern([name, value]: MemberPattern): string {
  return `${escapeRegExp(JSON.stringify(name))}:${value}`;
}
