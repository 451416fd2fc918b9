import { S3Client } from "@aws-sdk/client-s3";
import { loadConfig, NODE_REGION_CONFIG_FILE_OPTIONS, NODE_REGION_CONFIG_OPTIONS } from "@smithy/core/config";
import { messageOf, StagemergeError } from "../../model/errors.js";
import { RequestHandler } from "./request-handler.js";

/** Servers other than AWS take this region unless they were set up with another. */
const USUAL_REGION = "us-east-1";

/** The SDK's client, with the endpoint, region and credentials that its variables and files give. It does not retry. */
export async function createClient(silenceMs: number): Promise<S3Client> {
  // It warns that later releases need a newer Node, which is for us to act on, not for the user.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
  const endpoint = await customEndpoint();
  return new S3Client({
    endpoint,
    region: await regionFor(endpoint),
    // A bucket has a host name of its own only where DNS was set up for that.
    forcePathStyle: endpoint !== undefined,
    requestHandler: new RequestHandler(silenceMs),
    maxAttempts: 1,
    // The signature already covers a body's SHA-256, and not every server knows the newer checksums.
    requestChecksumCalculation: "WHEN_REQUIRED",
    responseChecksumValidation: "WHEN_REQUIRED",
    expectContinueHeader: false,
    cacheMiddleware: true,
    cacheEndpoints: true,
  });
}

async function customEndpoint(): Promise<string | undefined> {
  const endpoint = await new S3Client({}).config.serviceConfiguredEndpoint?.();
  if (!endpoint) return undefined;
  const url = URL.canParse(endpoint) ? new URL(endpoint) : undefined;
  if (url && /^https?:$/.test(url.protocol) && url.href === url.origin + url.pathname) return endpoint;
  throw new StagemergeError("config", "The S3 endpoint is not of the form http://host:port or https://host", {
    fix: "Correct AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL or the profile's endpoint_url. Keys have no place in it.",
  });
}

async function regionFor(endpoint: string | undefined): Promise<string> {
  // The AWS command line reads AWS_DEFAULT_REGION, and the SDK does not.
  const fallback = process.env.AWS_DEFAULT_REGION || (endpoint && USUAL_REGION) || NODE_REGION_CONFIG_OPTIONS.default;
  const options = {
    ...NODE_REGION_CONFIG_OPTIONS,
    environmentVariableSelector: (env: NodeJS.ProcessEnv) => env.AWS_REGION || undefined,
    default: fallback,
  };
  const fix = "Set AWS_REGION to the bucket's region, such as eu-west-1, or AWS_ENDPOINT_URL to a server of your own.";
  const region = await loadConfig(options, NODE_REGION_CONFIG_FILE_OPTIONS)().catch((cause: unknown) => {
    throw new StagemergeError("config", `No AWS region is set: ${messageOf(cause)}`, { fix });
  });
  if (/^[a-z\d][a-z\d-]*$/i.test(region)) return region;
  throw new StagemergeError("config", `"${region}" is not an AWS region`, { fix });
}
