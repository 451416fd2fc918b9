import { StagemergeError } from "../../model/errors.js";

export interface BucketUrl {
  bucketName: string;
  namespaceName: string;
  /** Empty, or ending in `/`. */
  prefix: string;
}

/** Parses an `oci://` URL. The prefix is taken letter for letter, with no percent-decoding, as Spark takes it. */
export function parseBucketUrl(url: string): BucketUrl {
  const [, bucketName, namespaceName, path = ""] = /^oci:\/\/([\w.-]+)@([\w-]+)(?:\/(.*))?$/i.exec(url) ?? [];
  const folders = path.split("/").filter(Boolean);
  if (!bucketName || !namespaceName || folders.includes(".") || folders.includes("..")) {
    // The URL is not quoted: a pre-authenticated one, pasted by mistake, is a secret.
    throw new StagemergeError("config", "A bucket's URL is not of the form oci://bucket@namespace/prefix", {
      fix: "The console shows the namespace among the bucket's details. The prefix may be left out, and has no . or .. in it.",
    });
  }
  return { bucketName, namespaceName, prefix: folders.map((folder) => `${folder}/`).join("") };
}
