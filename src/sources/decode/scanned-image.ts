import type { Image, SentImage } from "../../model/change.js";
import { stringifyExact, valueAt } from "../../model/values/exact-json.js";
import { type JsonScanner, Kind, type Token } from "../../model/values/json-scanner.js";
import { TextSlice } from "../../model/values/text-slice.js";
import type { Value } from "../../model/values/value.js";

/** Changes some of an image's values before they are staged. */
export interface ImageEdit {
  /** Whether `apply` must see this value. `length` is that of its JSON, in bytes. */
  concerns(name: string, kind: number, length: number): boolean;
  /** Returns the value to stage, or undefined to leave the column out. */
  apply(name: string, value: Value): Value | undefined;
}

/** The images of a record. One that is missing here may be among the record's parsed members. */
export interface ScannedImages {
  before: ScannedImage | undefined;
  after: ScannedImage | undefined;
}

/** An image that has been checked but not parsed. It can be used until its scanner reads the next record. */
export class ScannedImage {
  constructor(
    private readonly scanner: JsonScanner,
    private readonly token: Token,
  ) {}

  parse(): Image {
    return valueAt(this.scanner, this.token) as Image;
  }

  /** The image as it is staged. That is a slice of the input, unless it is edited or has white space. */
  edited(edit?: ImageEdit): SentImage | undefined {
    const { scanner, token } = this;
    const { bytes } = scanner;
    if (scanner.hasSpace) return editParsed(this.parse(), edit);
    let parts: (TextSlice | string)[] | undefined;
    // From here on the input is still to be copied. Each member goes with the brace or the comma before it.
    let copied = scanner.start(token);
    let memberStart = copied;
    for (let member = token + 1, end = scanner.next(token); edit && member < end; member = scanner.next(member)) {
      const kind = scanner.kind(member);
      // Later checks look into arrays.
      if (kind === Kind.array) return editParsed(this.parse(), edit);
      const name = scanner.nameOf(member).text;
      const valueEnd = scanner.end(member);
      if (kind !== Kind.null && edit.concerns(name, kind, valueEnd - scanner.start(member))) {
        const sent = valueAt(scanner, member);
        const value = edit.apply(name, sent);
        if (value !== sent || kind === Kind.object) {
          parts ??= [];
          parts.push(new TextSlice(bytes, copied, value === undefined ? memberStart : scanner.start(member)));
          if (value !== undefined) parts.push(stringifyExact(value));
          copied = valueEnd;
        }
      }
      memberStart = valueEnd;
    }
    const rest = new TextSlice(bytes, copied, scanner.end(token));
    return parts ? joined([...parts, rest]) : rest;
  }
}

/** Edits either form of an image. One that is left without columns is undefined. */
export function editImage(image: Image | ScannedImage | undefined, edit?: ImageEdit): SentImage | undefined {
  return image instanceof ScannedImage ? image.edited(edit) : image && editParsed(image, edit);
}

function editParsed(image: Image, edit: ImageEdit | undefined): Image | undefined {
  if (!edit) return image;
  let isEmpty = true;
  for (const name in image) {
    const sent = image[name] as Value;
    const value = sent === null ? null : edit.apply(name, sent);
    if (value === undefined) delete image[name];
    else if (value !== sent) image[name] = value;
    isEmpty &&= value === undefined;
  }
  return isEmpty ? undefined : image;
}

function joined(parts: (TextSlice | string)[]): TextSlice | undefined {
  let room = 0;
  for (const part of parts) room += typeof part === "string" ? part.length * 3 : part.length;
  const bytes = Buffer.allocUnsafe(room);
  let end = 0;
  for (const part of parts) end = typeof part === "string" ? end + bytes.write(part, end) : part.copyTo(bytes, end);
  if (end <= "{}".length) return undefined;
  // If the first member was left out, the brace went with it, and a comma stands in its place.
  bytes[0] = "{".charCodeAt(0);
  return new TextSlice(bytes, 0, end);
}
