import { isIP } from "node:net";
import { promisify } from "node:util";
import {
  type API,
  Base,
  type BaseOptions,
  type Broker,
  type Connection,
  kGetApi,
  kGetBootstrapConnection,
  kGetConnection,
  type SASLMechanismValue,
} from "@platformatic/kafka";
import type { KafkaSettings } from "../../settings/kafka-settings.js";
import { readTlsFiles } from "../../settings/read-file.js";
import { completeCodecs } from "./codecs.js";

completeCodecs();

/**
 * Sends single requests, in the newest version that the brokers know. The library's own consumer is not used: it has no
 * back-pressure by partition, and delivers aborted messages when a fetch ends before their transaction does.
 */
export class Client extends Base {
  async versionOf(name: string): Promise<number> {
    return (await this.apiNamed(name)).version;
  }

  /** Without a `broker`, the request goes to any bootstrap broker. */
  async request<Request extends unknown[], Response>(
    name: string,
    broker: Broker | undefined,
    ...request: Request
  ): Promise<Response> {
    const api = await this.apiNamed<Request, Response>(name);
    const connection = await (broker
      ? promisify(this[kGetConnection]).call(this, broker)
      : promisify(this[kGetBootstrapConnection]).call(this));
    return api.async(connection as Connection, ...request);
  }

  private apiNamed<Request extends unknown[], Response>(name: string): Promise<API<Request, Response>> {
    return promisify(this[kGetApi]<Request, Response>).call(this, name) as Promise<API<Request, Response>>;
  }
}

/** Relative paths start from `folder`. TLS is on by default where a password is sent. */
export async function clientOptions(kafka: KafkaSettings, folder: string): Promise<BaseOptions> {
  const { brokers, sasl, tls = sasl !== undefined } = kafka;
  return {
    clientId: "stagemerge",
    bootstrapBrokers: brokers,
    connectTimeout: 10_000,
    retries: 0,
    tls: tls ? await readTlsFiles(tls === true ? {} : tls, folder, "source.kafka.tls") : undefined,
    tlsServerName: brokers.every(({ host }) => !isIP(host)),
    sasl: sasl && { ...sasl, mechanism: sasl.mechanism.toUpperCase() as SASLMechanismValue },
  };
}
