import { type Cluster, type Cursor, END, nameOf, OLDEST, type Partition, type Topic } from "./cluster.js";
import { lostMessages } from "./errors.js";

/** The next message to read, and how many of its records were taken already. */
export interface Bookmark extends Cursor {
  taken: number;
}

interface Checkpoint {
  /** The values of `replayFrom` that were applied. */
  replays: number[];
  topics: { name: string; id?: string; partitions: { offset: string; taken?: number }[] }[];
}

/** How far each partition has been taken. */
export class Bookmarks {
  /** Whether there is anything that the last checkpoint lacks. */
  hasMoved = false;
  private readonly topics = new Map<string, { id?: string; partitions: Bookmark[] }>();
  private readonly replays: number[];

  constructor(saved: unknown) {
    const { replays = [], topics = [] } = (saved ?? {}) as Partial<Checkpoint>;
    this.replays = [...replays];
    for (const { name, id, partitions } of topics) {
      const marks = partitions.map(({ offset, taken = 0 }, index) => ({
        topic: name,
        index,
        offset: BigInt(offset),
        taken,
      }));
      this.topics.set(name, { id, partitions: marks });
    }
  }

  /** `partition` must have been admitted. */
  of({ topic, index }: Partition): Bookmark {
    return this.topics.get(topic)?.partitions[index] as Bookmark;
  }

  move(bookmark: Bookmark): void {
    (this.topics.get(bookmark.topic)?.partitions as Bookmark[])[bookmark.index] = bookmark;
    this.hasMoved = true;
  }

  cursors(): Cursor[] {
    return [...this.topics.values()].flatMap(({ partitions }) => partitions);
  }

  checkpoint(): Checkpoint {
    const topics = [...this.topics].map(([name, { id, partitions }]) => ({
      name,
      id,
      partitions: partitions.map(({ offset, taken }) => ({ offset: String(offset), taken: taken || undefined })),
    }));
    return { replays: [...this.replays], topics };
  }

  /** Gives new topics and partitions a bookmark at their start, and refuses a topic that is not the one it was. */
  async admit(cluster: Cluster, topics: Topic[]): Promise<void> {
    const recreated = topics.find((topic) => this.isRecreated(topic));
    if (recreated) throw lostMessages(`the topic ${recreated.name} was deleted and created again`);
    const unknown = topics.filter(({ name }) => !this.topics.has(name)).flatMap(({ partitions }) => partitions);
    const oldest = await cluster.offsetsAt(unknown, OLDEST);
    for (const { name, id, partitions } of topics) {
      const known = this.topics.get(name)?.partitions ?? [];
      this.hasMoved ||= partitions.length > known.length;
      // A partition that was added to a known topic begins at 0, so that a loss at its start is noticed too.
      const added = partitions
        .slice(known.length)
        .map((partition) => at(partition, oldest.get(nameOf(partition)) ?? 0n));
      this.topics.set(name, { id, partitions: [...known, ...added] });
    }
  }

  /**
   * Steps back to a time in milliseconds, unless that was done before. Only a first start passes over messages: later a
   * bookmark never moves forward, but for one that is lost, which goes to the oldest message.
   */
  async replayFrom(cluster: Cluster, topics: Topic[], time: number): Promise<boolean> {
    if (this.replays.includes(time)) return false;
    const all = topics.flatMap(({ partitions }) => partitions);
    // The end comes first: what is written after it was asked for is not passed over.
    const ends = await cluster.offsetsAt(all, END);
    const atTime = await cluster.offsetsAt(all, BigInt(time));
    const oldest = await cluster.offsetsAt(all, OLDEST);
    const isFirstStart = this.topics.size === 0;
    for (const topic of topics) {
      const known = this.isRecreated(topic) ? [] : (this.topics.get(topic.name)?.partitions ?? []);
      const partitions = topic.partitions.map((partition) => {
        const name = nameOf(partition);
        const [first = 0n, end = 0n] = [oldest.get(name), ends.get(name)];
        const wanted = atTime.get(name) ?? end;
        const mark = known[partition.index];
        if (isFirstStart) return at(partition, wanted);
        if (!mark || mark.offset < first || mark.offset > end) return at(partition, first);
        return wanted <= mark.offset ? at(partition, wanted) : mark;
      });
      this.topics.set(topic.name, { id: topic.id, partitions });
    }
    this.replays.push(time);
    this.hasMoved = true;
    return true;
  }

  private isRecreated({ name, id }: Topic): boolean {
    const known = this.topics.get(name)?.id;
    return known !== undefined && id !== undefined && known !== id;
  }
}

function at(partition: Partition, offset: bigint): Bookmark {
  return { ...partition, offset, taken: 0 };
}
