import type { StagemergeError } from "../../model/errors.js";
import type { SourceRecord } from "../../model/source.js";
import { stringifyExact } from "../../model/values/exact-json.js";
import { fault } from "../decode/fields.js";
import type { SourceContext } from "../source-context.js";
import type { SizeLimits } from "./check-stream.js";
import { advance, CatchUp, type Checkpoint, type Mark } from "./checkpoint.js";
import { type Item, itemsOf } from "./messages.js";
import { Rereader } from "./rereader.js";
import { type Decoded, StreamDecoder } from "./stream-decoder.js";

/** How far below `maxRecordSize` a record that was cut may end. */
const CUT_MARGIN = 1024;

export class StreamRecord implements SourceRecord {
  readonly changes: SourceRecord["changes"];
  readonly fault: SourceRecord["fault"];

  constructor(
    readonly place: string,
    private readonly item: Item,
    { change, fault }: Decoded,
    /** Holds once this record is staged. */
    readonly checkpoint: Checkpoint,
  ) {
    this.changes = change && !fault ? [change] : [];
    this.fault = fault;
  }

  /** Made on demand: only a discard needs it. */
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
  private readonly replayer: Rereader;

  constructor(
    context: SourceContext,
    private readonly name: string,
    private checkpoint: Checkpoint,
    private readonly limits: SizeLimits,
  ) {
    const { settings, map } = context;
    this.decoder = new StreamDecoder(checkpoint.keys, { timeZone: settings.timeZone, map, lobLimit: limits.lob });
    this.catchUp = new CatchUp(checkpoint);
    this.replayer = new Rereader(context);
  }

  async recordsOf(message: Buffer): Promise<StreamRecord[]> {
    const records: StreamRecord[] = [];
    for (const item of itemsOf(message)) {
      const decoded: Decoded | undefined = "value" in item ? this.decoder.decode(item.value) : item;
      if (!decoded) continue;
      if (message.length >= this.limits.record - CUT_MARGIN) decoded.fault ??= this.cutRecord(item);
      const { position, change } = decoded;
      this.hasBegun ||= position !== undefined;
      if (this.catchUp.passesOver(position, change?.time)) continue;
      if (position !== undefined) this.checkpoint = advance(this.checkpoint, position, change?.time, this.decoder.keys);
      const outcome = this.checkpoint.replay ? await this.replayed(decoded) : decoded;
      records.push(new StreamRecord(this.placeOf(decoded), item, outcome, this.checkpoint));
    }
    return records;
  }

  /** The stream does not mark a record that it has cut, so only its size gives it away. */
  private cutRecord(item: Item): StagemergeError | undefined {
    const { record: limit } = this.limits;
    if (!("value" in item) || Buffer.byteLength(stringifyExact(item.value)) < limit - CUT_MARGIN) return undefined;
    return fault(
      `the record has the size at which the stream cuts records, ${limit} bytes`,
      "Raise the stream's maxRecordSize, or set `acceptCutLobs: true`.",
    );
  }

  private async replayed(decoded: Decoded): Promise<Decoded> {
    const { last, replay } = this.checkpoint;
    if (!decoded.change || !replay) return decoded;
    const judged = await this.replayer.judge(decoded.change, last as Mark, replay);
    this.checkpoint = { ...this.checkpoint, replay: judged.replay };
    return { change: judged.change, fault: judged.fault ?? (judged.change && decoded.fault) };
  }

  /** Messages about a staged change add its position themselves. */
  private placeOf({ position, fault }: Decoded): string {
    if (!fault && !this.checkpoint.replay) return this.name;
    const { last, begin } = this.checkpoint;
    return position === undefined ? `${this.name}, after ${last?.position ?? begin}` : `${this.name}, at ${position}`;
  }
}
