import type { InputFile } from "./fingerprints.js";

/** A log and the files that were rotated out of it. */
export interface Rotation {
  /** Oldest first. */
  files: InputFile[];
  /** Whether the files' names and times leave their order in doubt. */
  isDoubtful: boolean;
}

interface RotatedName {
  /** The path that the log is written to. */
  log: string;
  number?: number;
}

const COMPRESSED = /\.gz$/i;
const DATED = /^(.*[^/])[-._](?:19|20)\d\d-?[01]\d-?[0-3]\d(?:[-._T]?\d+)*(\.[a-z]\w*)?$/i;
const NUMBERED = /^(.*[^/])\.(\d{1,4})(\.[a-z]\w*)?$/i;

/** The times of files that were copied together differ by less than this, and in any order. */
const CLEARLY_LATER_MS = 2000;

export function uncompressed(path: string): string {
  return path.replace(COMPRESSED, "");
}

/** Reads `x.log.2.gz`, `x.2.log`, `x.log-20260301` and `x.2026-03-01.log` as names that `x.log` is rotated to. */
export function parseRotatedName(path: string): RotatedName {
  const plain = uncompressed(path);
  const dated = DATED.exec(plain);
  if (dated) return { log: `${dated[1]}${dated[2] ?? ""}` };
  const numbered = NUMBERED.exec(plain);
  return numbered ? { log: `${numbered[1]}${numbered[3] ?? ""}`, number: Number(numbered[2]) } : { log: plain };
}

/** Groups files by the log that they are, or may have been rotated out of. */
export function byLog(files: InputFile[]): Map<string, InputFile[]> {
  const logs = new Map<string, InputFile[]>();
  for (const file of files) {
    const log = file.location && parseRotatedName(file.location).log;
    if (log && !logs.get(log)?.push(file)) logs.set(log, [file]);
  }
  return logs;
}

/** Puts each log after its rotated files, oldest first, and sets their `rotation`. Other files keep their order. */
export function inRotationOrder<File extends InputFile>(files: File[]): File[] {
  const locations = new Set(files.map(({ location }) => location));
  // While a file is being compressed it is there twice.
  const distinct = [...new Map(files.map((file) => [file.location, file])).values()].filter(
    ({ location = "" }) => !(COMPRESSED.test(location) && locations.has(uncompressed(location))),
  );
  for (const [log, members] of byLog(distinct)) {
    const rotation = members.length > 1 ? rotationOf(log, members) : undefined;
    for (const file of rotation?.files ?? []) file.rotation = rotation;
  }
  return [...new Set(files.flatMap((file) => (file.rotation?.files as File[] | undefined) ?? file))];
}

/** Undefined for numbered parts or daily files, which go in the order of their names. */
function rotationOf(log: string, members: InputFile[]): Rotation | undefined {
  const pathOf = ({ location }: InputFile): string => location as string;
  const numberOf = (file: InputFile): number => parseRotatedName(pathOf(file)).number ?? -1;
  const current = members.filter((file) => uncompressed(pathOf(file)) === log);
  const rotated = members.filter((file) => !current.includes(file));
  const numbered = rotated.filter((file) => numberOf(file) >= 0).sort((a, b) => numberOf(b) - numberOf(a));
  const dated = rotated.filter((file) => numberOf(file) < 0).sort((a, b) => byNameAndNumber(pathOf(a), pathOf(b)));

  const [highest = "", ...lower] = numbered.map(pathOf);
  const countsDown =
    (COMPRESSED.test(highest) && !COMPRESSED.test(lower.at(-1) ?? highest)) || wereWrittenInOrder(numbered);
  if (current.length === 0 && !countsDown) return undefined;
  // Some writers give the newest file the highest number, where logrotate gives it 1.
  const countsUp =
    !countsDown &&
    wereWrittenInOrder(numbered.toReversed()) &&
    !wereWrittenInOrder([...current, ...numbered.slice(0, 1)]);
  const isMixed = numbered.length > 0 && dated.length > 0;
  if (!countsUp && !isMixed) return { files: [...numbered, ...dated, ...current], isDoubtful: false };
  const byTime = rotated.sort((a, b) => (a.modified ?? 0) - (b.modified ?? 0));
  return { files: [...byTime, ...current], isDoubtful: countsUp || !wereWrittenInOrder(byTime) };
}

function wereWrittenInOrder(files: InputFile[]): boolean {
  const times = files.map(({ modified }) => modified ?? 0);
  return times.length > 1 && times.slice(1).every((time, at) => time - (times[at] as number) >= CLEARLY_LATER_MS);
}

/** Sorts names with 9 before 10, which matters where records have no positions. */
export const byNameAndNumber = new Intl.Collator("en", { numeric: true }).compare;
