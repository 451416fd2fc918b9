import type { StagemergeError } from "../../model/errors.js";
import type { SourceRecord } from "../../model/source.js";
import { stringifyExact } from "../../model/values/exact-json.js";
import { badRecord } from "../decode/fields.js";
import type { SourceContext } from "../source-context.js";
import type { SizeLimits } from "./check-stream.js";
import { advance, CatchUp, type Checkpoint, type StreamPosition } from "./checkpoint.js";
import { type Item, itemsOf } from "./messages.js";
import { Rereader } from "./rereader.js";
import { type Decoded, StreamDecoder } from "./stream-decoder.js";

/** How many bytes short of `maxRecordSize` a truncated record may be. */
const SIZE_MARGIN = 1024;

export class StreamRecord implements SourceRecord {
  readonly changes: SourceRecord["changes"];
  readonly fault: SourceRecord["fault"];

  constructor(
    readonly place: string,
    private readonly item: Item,
    { change, fault }: Decoded,
    /** The checkpoint to store once this record is staged. */
    readonly checkpoint: Checkpoint,
  ) {
    this.changes = change && !fault ? [change] : [];
    this.fault = fault;
  }

  /** The text is made on demand, because only a discard needs it. */
  get text(): string {
    return "text" in this.item ? this.item.text : stringifyExact(this.item.value);
  }
}

/** Turns the messages of one connection into the records that follow a checkpoint. */
export class StreamReader {
  /** Whether the server has sent any change, and so has accepted the starting point. */
  hasBegun = false;
  private readonly decoder: StreamDecoder;
  private readonly catchUp: CatchUp;
  private readonly rereader: Rereader;

  constructor(
    context: SourceContext,
    private readonly name: string,
    private checkpoint: Checkpoint,
    private readonly limits: SizeLimits,
  ) {
    const { settings, map } = context;
    this.decoder = new StreamDecoder(checkpoint.keys, { timeZone: settings.timeZone, map, lobLimit: limits.lob });
    this.catchUp = new CatchUp(checkpoint);
    this.rereader = new Rereader(context);
  }

  async recordsOf(message: Buffer): Promise<StreamRecord[]> {
    const records: StreamRecord[] = [];
    for (const item of itemsOf(message)) {
      const decoded: Decoded | undefined = "value" in item ? this.decoder.decode(item.value) : item;
      if (!decoded) continue;
      if (message.length >= this.limits.record - SIZE_MARGIN) decoded.fault ??= this.truncationError(item);
      const { position, change } = decoded;
      this.hasBegun ||= position !== undefined;
      if (this.catchUp.skips(position, change?.time)) continue;
      if (position !== undefined) this.checkpoint = advance(this.checkpoint, position, change?.time, this.decoder.keys);
      const outcome = this.checkpoint.replay ? await this.checkReread(decoded) : decoded;
      records.push(new StreamRecord(this.placeOf(decoded), item, outcome, this.checkpoint));
    }
    return records;
  }

  /** The stream does not flag a record that it has truncated, so only the size gives it away. */
  private truncationError(item: Item): StagemergeError | undefined {
    const { record: limit } = this.limits;
    if (!("value" in item) || Buffer.byteLength(stringifyExact(item.value)) < limit - SIZE_MARGIN) return undefined;
    return badRecord(
      `the record has the size at which the stream cuts records, ${limit} bytes`,
      "Raise the stream's maxRecordSize, or set `acceptCutLobs: true`.",
    );
  }

  private async checkReread(decoded: Decoded): Promise<Decoded> {
    const { last, replay: reread } = this.checkpoint;
    if (!decoded.change || !reread) return decoded;
    const outcome = await this.rereader.decide(decoded.change, last as StreamPosition, reread);
    this.checkpoint = { ...this.checkpoint, replay: outcome.reread };
    return { change: outcome.change, fault: outcome.fault ?? (outcome.change && decoded.fault) };
  }

  /** An ordinary record's place has no position, because messages about a staged change add that themselves. */
  private placeOf({ position, fault }: Decoded): string {
    if (!fault && !this.checkpoint.replay) return this.name;
    const { last, begin } = this.checkpoint;
    return position === undefined ? `${this.name}, after ${last?.position ?? begin}` : `${this.name}, at ${position}`;
  }
}
