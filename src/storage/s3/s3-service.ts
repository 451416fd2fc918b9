import type { S3Client } from "@aws-sdk/client-s3";
import pTimeout from "p-timeout";
import { type RetryPolicy, retryPolicy } from "../../model/retry.js";
import { RETRIES, TIMING, type Timing } from "../http/timing.js";
import { createClient } from "./client.js";
import { asRequestError, explain, isWorthRetrying, NoCredentials } from "./errors.js";

/** Made once, or p-timeout would make an error for each call. */
const NO_ANSWER = new Error("their provider does not answer");

/** Runs calls of the AWS SDK with our own retries, which also cover the reading of a body, and explains failures. */
export class S3Service {
  private hasWorked = false;
  private readonly withRetry: RetryPolicy;

  private constructor(
    private readonly client: S3Client,
    private readonly timing: Timing,
  ) {
    this.withRetry = retryPolicy(RETRIES, async (error) => isWorthRetrying(error), timing.firstPauseMs);
  }

  static async open(timing = TIMING): Promise<S3Service> {
    return new S3Service(await createClient(timing.silenceMs), timing);
  }

  /** `operation` may run several times. `action` completes the words "Cannot ..." if it fails. */
  async call<T>(action: string, operation: (client: S3Client) => Promise<T>): Promise<T> {
    try {
      const result = await this.withRetry(() => this.loadCredentials().then(() => operation(this.client)));
      this.hasWorked = true;
      return result;
    } catch (error) {
      throw this.explain(action, error);
    }
  }

  explain(action: string, error: unknown): unknown {
    const failure = asRequestError(error);
    return failure ? explain(failure, action, this.hasWorked) : error;
  }

  /** The SDK keeps them until they expire. Asking first gives that step a time limit, and errors of its own. */
  private async loadCredentials(): Promise<void> {
    try {
      await pTimeout(this.client.config.credentials(), { milliseconds: this.timing.silenceMs, message: NO_ANSWER });
    } catch (error) {
      throw isWorthRetrying(error) ? error : new NoCredentials(error);
    }
  }
}
