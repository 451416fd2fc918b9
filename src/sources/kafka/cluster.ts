import {
  type BaseOptions,
  type Broker,
  type fetchV17,
  type findCoordinatorV6,
  type listOffsetsV9,
  type metadataV12,
  type offsetCommitV9,
  ResponseError,
} from "@platformatic/kafka";
import { StagemergeError } from "../../model/errors.js";
import { Client } from "./client.js";
import { committedMessages, type Message } from "./committed-messages.js";
import { kafkaError, lostMessages } from "./errors.js";
import { matchesTopic } from "./topic-names.js";

export interface Partition {
  topic: string;
  index: number;
}

export interface Topic {
  name: string;
  /** Changes when the topic is re-created. Brokers before Kafka 2.8 give none. */
  id: string | undefined;
  partitions: Partition[];
}

/** A partition, and the offset to read next. */
export interface Cursor extends Partition {
  offset: bigint;
}

export interface Fetched {
  messages: Message[];
  /** The partition has more that could be read now. */
  isBehind: boolean;
}

/** What `offsetsAt` takes in place of a time. */
export const OLDEST = -2n;
export const END = -1n;

export const MAX_FETCH_BYTES = 8 * 2 ** 20;

export const READ_UNCOMMITTED = 0;
const READ_COMMITTED = 1;
const NONE = -1;
const NO_ID = "00000000-0000-0000-0000-000000000000";
const FIRST_FETCH_BY_ID = 13;

export function nameOf({ topic, index }: Partition): string {
  return `${topic}[${index}]`;
}

/** The five Kafka requests that a reader needs. They work on the partitions that `topics` last returned. */
export class Cluster {
  private readonly client: Client;
  private readonly leaders = new Map<string, Broker | undefined>();
  private readonly ids = new Map<string, string>();

  constructor(private readonly options: BaseOptions) {
    this.client = new Client(options);
  }

  /** The topics that exist and match. Asking does not create a topic. */
  async topics(patterns: string[]): Promise<Topic[]> {
    const names = patterns.some((pattern) => pattern.includes("*")) ? null : patterns;
    const { brokers, topics } = await this.attempt("list the topics", () =>
      this.client
        .request<metadataV12.MetadataRequest, metadataV12.MetadataResponse>("Metadata", undefined, names, false, false)
        .catch(tolerating<metadataV12.MetadataResponse>(/^(UNKNOWN_TOPIC_OR_PARTITION|\w+_NOT_AVAILABLE)$/)),
    );
    return topics.flatMap(({ name, topicId, partitions, isInternal }) => {
      if (!name || isInternal || partitions.length === 0) return [];
      if (!patterns.some((pattern) => matchesTopic(pattern, name))) return [];
      this.ids.set(name, topicId);
      for (const { partitionIndex: index, leaderId } of partitions) {
        const leader = brokers.find(({ nodeId }) => nodeId === leaderId);
        this.leaders.set(nameOf({ topic: name, index }), leader);
      }
      const id = topicId === name || topicId === NO_ID ? undefined : topicId;
      return { name, id, partitions: partitions.map((_, index) => ({ topic: name, index })) };
    });
  }

  /** By partition name, the first offset at or after a time in milliseconds. A partition with none is left out. */
  async offsetsAt(
    partitions: Partition[],
    timestamp: bigint,
    isolation = READ_COMMITTED,
  ): Promise<Map<string, bigint>> {
    const offsets = new Map<string, bigint>();
    await this.askLeaders("list offsets", partitions, async (leader, topics) => {
      const request = topics.map(([name, led]) => ({
        name,
        partitions: led.map(({ index }) => ({ partitionIndex: index, currentLeaderEpoch: NONE, timestamp })),
      }));
      const response = await this.client.request<listOffsetsV9.ListOffsetsRequest, listOffsetsV9.ListOffsetsResponse>(
        "ListOffsets",
        leader,
        NONE,
        isolation,
        request,
      );
      for (const { name, partitions: found } of response.topics) {
        for (const { partitionIndex: index, offset } of found)
          if (offset >= 0n) offsets.set(nameOf({ topic: name, index }), offset);
      }
    });
    return offsets;
  }

  /** Fetches about `bytes` of each partition, keyed by its name. It waits up to `waitMillis` if there is nothing. */
  async fetch(cursors: Cursor[], bytes: number, waitMillis: number): Promise<Map<string, Fetched>> {
    const fetched = new Map<string, Fetched>();
    await this.askLeaders("fetch messages", cursors, async (leader, topics) => {
      const byId = (await this.client.versionOf("Fetch")) >= FIRST_FETCH_BY_ID;
      const asked = new Map(topics.map(([name, led]) => [byId ? (this.ids.get(name) as string) : name, led]));
      const { responses } = await this.fetchFrom(leader, asked, bytes, waitMillis);
      // A partition can get nothing because others filled the response. If none got anything, none is behind.
      const gotAny = responses.some(({ partitions }) => partitions.some(({ records }) => records?.length));
      for (const { topicId, partitions } of responses) {
        for (const partition of partitions) {
          const cursor = asked.get(topicId)?.find(({ index }) => index === partition.partitionIndex) as Cursor;
          if (partition.errorCode !== 0) throw outOfRange(cursor);
          const messages = committedMessages(partition, cursor.offset);
          const last = messages.at(-1)?.offset ?? cursor.offset - 1n;
          fetched.set(nameOf(cursor), { messages, isBehind: gotAny && last + 1n < partition.lastStableOffset });
        }
      }
    });
    return fetched;
  }

  /** Commits as a reader that picks its own partitions does: without joining the group. */
  async commit(group: string, cursors: Cursor[]): Promise<void> {
    type Request = offsetCommitV9.OffsetCommitRequest;
    const coordinator = await this.coordinatorOf(group);
    const topics = groupBy(cursors, ({ topic }) => topic).map(([name, partitions]) => ({
      name,
      partitions: partitions.map(({ index, offset }) => ({
        partitionIndex: index,
        committedOffset: offset,
        committedLeaderEpoch: NONE,
        committedMetadata: null,
      })),
    }));
    await this.attempt(`commit offsets to the group ${group}`, () =>
      this.client
        .request<Request, unknown>("OffsetCommit", coordinator, group, NONE, "", null, topics)
        .catch(tolerating(/^UNKNOWN_TOPIC_OR_PARTITION$/)),
    );
  }

  async coordinatorOf(group: string): Promise<Broker> {
    type Request = findCoordinatorV6.FindCoordinatorRequest;
    const { coordinators } = await this.attempt(`find the group ${group}`, () =>
      this.client.request<Request, findCoordinatorV6.FindCoordinatorResponse>("FindCoordinator", undefined, 0, [group]),
    );
    return coordinators[0] as Broker;
  }

  close(): Promise<void> {
    return this.client.close();
  }

  private fetchFrom(
    leader: Broker,
    asked: Map<string, Cursor[]>,
    partitionMaxBytes: number,
    waitMillis: number,
  ): Promise<fetchV17.FetchResponse> {
    const topics = [...asked].map(([topicId, cursors]) => ({
      topicId,
      partitions: cursors.map(({ index, offset }) => ({
        partition: index,
        fetchOffset: offset,
        partitionMaxBytes,
        currentLeaderEpoch: NONE,
        lastFetchedEpoch: NONE,
      })),
    }));
    const request: fetchV17.FetchRequest = [waitMillis, 1, MAX_FETCH_BYTES, READ_COMMITTED, 0, NONE, topics, [], ""];
    return this.client
      .request<fetchV17.FetchRequest, fetchV17.FetchResponse>("Fetch", leader, ...request)
      .catch(tolerating<fetchV17.FetchResponse>(/^OFFSET_OUT_OF_RANGE$/));
  }

  private async askLeaders<Asked extends Partition>(
    action: string,
    partitions: Asked[],
    ask: (leader: Broker, topics: [name: string, led: Asked[]][]) => Promise<void>,
  ): Promise<void> {
    const byLeader = groupBy(partitions, (partition) => {
      const leader = this.leaders.get(nameOf(partition));
      if (leader) return leader;
      throw new StagemergeError("transient", `${nameOf(partition)} has no leader`, { fix: "Bring its brokers up." });
    });
    const byTopic = (led: Asked[]): [string, Asked[]][] => groupBy(led, ({ topic }) => topic);
    await this.attempt(action, () => Promise.all(byLeader.map(([leader, led]) => ask(leader, byTopic(led)))));
  }

  private attempt<Result>(action: string, work: () => Promise<Result>): Promise<Result> {
    const brokers = (this.options.bootstrapBrokers as Broker[]).map(({ host, port }) => `${host}:${port}`);
    return work().catch((error: unknown) => Promise.reject(kafkaError(`${action} at ${brokers.join(", ")}`, error)));
  }
}

function outOfRange(cursor: Cursor): StagemergeError {
  const offset = `offset ${cursor.offset}, the next to read`;
  return lostMessages(`${nameOf(cursor)} no longer has ${offset}: it expired or was truncated`);
}

/** Recovers a response whose errors are all tolerated. The client rejects a response for an error in any part. */
function tolerating<Response>(tolerated: RegExp): (error: unknown) => Response {
  return (error) => {
    if (error instanceof ResponseError && error.errors.every(({ apiId }) => tolerated.test(apiId)))
      return error.response;
    throw error;
  };
}

function groupBy<Item, Key>(items: Item[], keyOf: (item: Item) => Key): [Key, Item[]][] {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)?.push(item);
  }
  return [...groups];
}
