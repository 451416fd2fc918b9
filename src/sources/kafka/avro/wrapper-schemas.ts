import { resolve } from "node:path";
import { sha256 } from "../../../model/digest.js";
import { messageOf } from "../../../model/errors.js";
import type { Listener } from "../../../model/events.js";
import type { SidecarFile } from "../../../model/source.js";
import type { Store } from "../../../model/store.js";
import type { KafkaSettings } from "../../../settings/kafka-settings.js";
import { listJson } from "../../../storage/stores/json.js";
import { DatumReader } from "../../decode/avro/datum-reader.js";
import { schemaIdsOf, type Wrapper } from "../../decode/avro/generic-wrapper.js";
import type { Cluster } from "../cluster.js";
import { MissingSchema } from "./missing-schema.js";
import { type SchemaFile, SchemaFiles } from "./schema-files.js";
import { SchemaTopic, type SentSchema } from "./schema-topic.js";
import { type Choice, TableSchemas } from "./table-schemas.js";

const FOLDER = "avro-schemas";
const DECIMAL = /"logicalType"\s*:\s*"decimal"/;

/**
 * Finds the schemas of GoldenGate's generic wrapper, in its schema topic and its files. A Replicat that keeps running
 * sends each schema only once, and overwrites its files, so the schemas are kept in the stage, where they outlive both.
 */
export class WrapperSchemas {
  private readonly schemas = new TableSchemas();
  private readonly files: SchemaFiles;
  private readonly topic: SchemaTopic | undefined;
  /** The versions of each file that earlier runs have seen, the oldest first. They count only while the file exists. */
  private readonly earlierFiles = new Map<string, SchemaFile[]>();
  private unsaved: SidecarFile[] = [];
  private isSaving = false;
  /** Every schema before these offsets of the topic is in the stage. */
  private savedUpTo: Record<string, string> | undefined;
  private hasReadAll = false;

  constructor(
    { schemaTopic, schemaFolder = [] }: KafkaSettings,
    folder: string,
    cluster: Cluster,
    private readonly listen: Listener,
  ) {
    this.topic = schemaTopic === undefined ? undefined : new SchemaTopic(schemaTopic, cluster);
    this.files = new SchemaFiles(schemaFolder.map((path) => resolve(folder, path)));
  }

  /** Goes on from what an earlier run's `progress` gave. */
  async restore(store: Store, offsets: Record<string, string> = {}): Promise<void> {
    for await (const { value } of listJson<SentSchema | SchemaFile>(store, FOLDER)) {
      if ("writtenAt" in value)
        this.earlierFiles.set(value.place, [...(this.earlierFiles.get(value.place) ?? []), value]);
      else this.add(value);
    }
    if (this.topic) this.topic.offsets = this.savedUpTo = offsets;
  }

  /** What must be committed with the next batch. A feed of transactions keeps the offsets, but never the notes. */
  progress(): { offsets: Record<string, string> | undefined; notes: SidecarFile[] } {
    const notes = this.unsaved.splice(0);
    this.isSaving ||= notes.length > 0;
    if (!this.isSaving) this.savedUpTo = this.topic?.offsets;
    return { offsets: this.savedUpTo, notes };
  }

  /** Called once that progress is durable. */
  acknowledge(): void {
    this.isSaving = false;
  }

  /** To be called between fetching messages and decoding them, since a known id may have a new schema. */
  async refresh(): Promise<void> {
    for await (const file of this.files.changed()) {
      for (const earlier of this.earlierFiles.get(file.place)?.splice(0) ?? []) this.add(earlier);
      if (this.add(file)) this.save(Date.now(), file.place + file.text, file);
    }
    for (const sent of (await this.topic?.unread()) ?? []) if (this.add(sent)) this.save(sent.sentAt, sent.text, sent);
  }

  /** The schema of a wrapper in a message that was sent at `time`. */
  async choose({ table, schemaId }: Wrapper, time: number): Promise<Choice> {
    const known = this.schemas.choose(schemaId, time);
    if (known) return known;
    // The topic may have been created anew, and the schema may have been overtaken by its first record.
    if (this.topic && !this.hasReadAll) this.topic.offsets = {};
    await this.refresh();
    this.hasReadAll = true;
    const found = this.schemas.choose(schemaId, time);
    if (found) return found;
    throw new MissingSchema(
      `no schema of ${table} has the fingerprint or hash ${schemaId}`,
      "Check `source.kafka.schemaTopic`, or put the Replicat's .avsc file of that version in `source.kafka.schemaFolder`.",
    );
  }

  private save(time: number, identity: string, body: SentSchema | SchemaFile): void {
    this.unsaved.push({ path: `${FOLDER}/${time}-${sha256(identity).slice(0, 16)}.json`, body });
  }

  /** A schema that cannot be read stops only the messages that need it. */
  private add(schema: SentSchema | SchemaFile): boolean {
    const { text, place } = schema;
    const origin =
      "writtenAt" in schema
        ? { sentAt: undefined, file: { place, writtenAt: schema.writtenAt } }
        : { sentAt: schema.sentAt };
    try {
      const reader = new DatumReader(text);
      const ids = schemaIdsOf(text, reader.type);
      const sharedId = DECIMAL.test(text) ? ids[0] : undefined;
      return this.schemas.add(ids, { reader, sharedId, ...origin });
    } catch (error) {
      this.listen({ type: "notice", message: `Skipping the Avro schema in ${place}: ${messageOf(error)}` });
      return false;
    }
  }
}
