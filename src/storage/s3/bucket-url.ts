import { StagemergeError } from "../../model/errors.js";

export interface S3Url {
  bucket: string;
  /** Empty, or ending in `/`. */
  prefix: string;
}

/** Parses an `s3://` URL. The prefix is taken letter for letter, with no percent-decoding, as Spark takes it. */
export function parseS3Url(url: string): S3Url {
  const [, bucket, path = ""] = /^s3:\/\/([\w.-]+)(?:\/(.*))?$/.exec(url) ?? [];
  const folders = path.split("/").filter(Boolean);
  if (!bucket || folders.includes(".") || folders.includes("..")) {
    // The URL is not quoted, since some tools take keys in it.
    throw new StagemergeError("config", "A bucket's URL is not of the form s3://bucket/prefix", {
      fix: "Give keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and a server in AWS_ENDPOINT_URL. The prefix may be left out, and has no . or .. in it.",
    });
  }
  if (bucket.endsWith("--x-s3")) {
    throw new StagemergeError("config", `${bucket} is a directory bucket, which does not list its objects in order`, {
      fix: "Use a general purpose bucket.",
    });
  }
  return { bucket, prefix: folders.map((folder) => `${folder}/`).join("") };
}
