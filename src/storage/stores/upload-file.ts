import { createReadStream } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import pLimit from "p-limit";
import { messageOf, StagemergeError } from "../../model/errors.js";
import { wholeBody } from "../http/exchange.js";

/** An upload in parts that has begun. Nobody sees the object until it is finished. */
export interface MultipartUpload {
  /** Parts are numbered from 1. Returns the part's ETag. */
  putPart(number: number, bytes: Buffer): Promise<string>;
  finish(etags: string[]): Promise<void>;
  abort(): Promise<void>;
}

export interface Uploader {
  putWhole(bytes: Buffer): Promise<void>;
  begin(): Promise<MultipartUpload>;
}

/** No smaller than OCI's and S3's smallest part. */
export const PART_BYTES = 10 * 2 ** 20;
const MOST_PARTS = 10_000;

/** All uploads of the process share these turns, so that their memory does not grow with their number. */
const partTurn = pLimit(6);

/** Uploads a file of this machine: a small one whole, and a large one in parts. */
export async function uploadFile(file: string, uploader: Uploader): Promise<void> {
  const { size } = await reading(file, stat(file));
  if (size <= PART_BYTES) return uploader.putWhole(await reading(file, readFile(file)));
  const upload = await uploader.begin();
  try {
    await upload.finish(await putParts(file, size, upload));
  } catch (error) {
    // The bucket would keep the parts, and charge for them.
    await upload.abort().catch(() => {});
    throw error;
  }
}

/** After a failure it starts no more parts, but waits for those on their way, which could outlive an abort. */
async function putParts(file: string, size: number, upload: MultipartUpload): Promise<string[]> {
  const partBytes = Math.max(PART_BYTES, Math.ceil(size / MOST_PARTS));
  const etags: string[] = [];
  const failures: unknown[] = [];
  const putPart = async (index: number): Promise<void> => {
    if (failures.length > 0) return;
    const range = { start: index * partBytes, end: (index + 1) * partBytes - 1, highWaterMark: 2 ** 20 };
    try {
      etags[index] = await upload.putPart(index + 1, await reading(file, wholeBody(createReadStream(file, range))));
    } catch (error) {
      failures.push(error);
    }
  };
  await Promise.all(Array.from({ length: Math.ceil(size / partBytes) }, (_, index) => partTurn(putPart, index)));
  if (failures.length > 0) throw failures[0];
  return etags;
}

function reading<Result>(file: string, read: Promise<Result>): Promise<Result> {
  return read.catch((cause: unknown) => {
    throw new StagemergeError("transient", `Cannot read ${file} to upload it: ${messageOf(cause)}`, {
      fix: "Check this machine's disk, and that nothing clears the folder while stagemerge runs.",
      cause,
    });
  });
}
