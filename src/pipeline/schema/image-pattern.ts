import { allMembersPattern, type MemberPattern, membersPattern } from "../../model/values/json-patterns.js";
import { type PlainValues, plainValuesOf } from "./plain-values.js";
import type { Cells, SchemaColumn } from "./schema.js";

/** A full image that its pattern matches. */
export interface CheckedImage {
  text: string;
  pattern: ImagePattern;
}

interface Member extends PlainValues {
  name: string;
  id: number;
}

/** Reads, by regular expression, the images that have only these columns, in this order, with plain values. */
export class ImagePattern {
  private readonly members: Member[];
  private readonly keys: Member[];
  private readonly anyImage: RegExp;
  /** Matches an image with every column, and captures only the key. Undefined if the key is not among the columns. */
  private readonly fullImage: RegExp | undefined;

  /** `width` is the length of a row's cells. */
  constructor(
    columns: [name: string, column: SchemaColumn][],
    keyIds: number[],
    timeZone: string,
    readonly width: number,
  ) {
    this.members = columns.map(([name, column]) => ({ name, id: column.id, ...plainValuesOf(column, timeZone) }));
    this.keys = this.members.filter(({ id }) => keyIds.includes(id));
    this.anyImage = new RegExp(`^${membersPattern(this.members.map((member) => patternOf(member, true)))}$`);
    const full = this.members.map((member) => patternOf(member, this.keys.includes(member)));
    const hasKey = keyIds.length > 0 && this.keys.length === keyIds.length;
    this.fullImage = hasKey ? new RegExp(`^${allMembersPattern(full)}$`) : undefined;
  }

  /** Sets the cells of the image's columns, if it matches. */
  read(image: string, cells: Cells): boolean {
    return setCells(this.anyImage.exec(image), this.members, cells);
  }

  /** Sets only the key's cells, if the image matches and has every column. */
  check(image: string, cells: Cells): CheckedImage | undefined {
    return setCells(this.fullImage?.exec(image), this.keys, cells) ? { text: image, pattern: this } : undefined;
  }
}

function patternOf({ name, prefix = "", value, suffix = "" }: Member, captures: boolean): MemberPattern {
  return [name, captures ? `(?:${prefix}(${value})${suffix}|(null))` : `(?:${prefix}(?:${value})${suffix}|null)`];
}

function setCells(match: RegExpExecArray | null | undefined, members: Member[], cells: Cells): boolean {
  if (!match) return false;
  for (let index = 0; index < members.length; index++) {
    const { id, toCell } = members[index] as Member;
    const value = match[2 * index + 1];
    if (value !== undefined) cells[id] = toCell ? toCell(value) : value;
    else if (match[2 * index + 2] !== undefined) cells[id] = null;
  }
  return true;
}
