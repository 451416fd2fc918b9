import type { MergeContext } from "../plan/context.js";
import type { Source } from "../source/source.js";

/** Opens a source afresh, as is done after every failure. */
export type OpenSource = () => Promise<Source>;

/** The sources that the settings name. Each one's code is loaded only if it is used. */
export function configuredSources(context: MergeContext): OpenSource[] {
  const { folder, queue, dataStream, kafka } = context.settings.source;
  const openers = [
    folder && (async () => (await import("../source/folder/folder-source.js")).openFolderSource(context, folder)),
    queue && (async () => (await import("../source/queue/queue-source.js")).openQueueSource(context, queue)),
    dataStream &&
      (async () => (await import("../source/data-streams/data-stream-source.js")).openDataStreamSource(context)),
    kafka && (async () => (await import("../source/kafka/kafka-source.js")).openKafkaSource(context)),
  ];
  return openers.filter((open) => open !== undefined);
}
