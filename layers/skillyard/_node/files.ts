/** Fetches a call's files and stores its result's, as `_files.py` and `_runtime/transfer.py` do. */

import { setTimeout as sleep } from "node:timers/promises";
import type { File } from "skillyard";
import { send } from "./http";
import type { Redactor } from "./redaction";
import { failure, type GivenFile, type Result, type Slot, type StoredFile } from "./wire";

const UNSHOWABLE = new RegExp(SHARED.UNSHOWABLE_PATTERN, "u");
const MEDIA_TYPE = new RegExp(`^${SHARED.MEDIA_TYPE_PATTERN}$`);

/** Says why the files of a result cannot be handed on. */
class UnfitFilesError extends Error {}

/** Puts a `File` in the place of each file's `url`. Its content is fetched when it is first asked for. */
export function placeFiles(input: object, given: GivenFile[]): void {
  for (const { path, name, media_type: mediaType, size, get } of given) {
    let fetched: Buffer | undefined;
    const content = async () => (fetched ??= await exchange(`'${name}' could not be fetched`, "GET", get));
    const file: File = {
      name,
      mediaType,
      size,
      content,
      text: async (as) => new TextDecoder(as).decode(await content()),
    };
    path.slice(0, -1).reduce((holder: any, step) => holder[step], input)[path.at(-1)!] = file;
  }
}

/** Holds a result's files to the limits, takes secrets out of them, and posts each to the slot of its own position. */
export async function withFilesStored(result: Result, slots: Slot[], redactor: Redactor): Promise<Result> {
  const ready: [StoredFile, Buffer][] = [];
  try {
    for (const file of listed(result.files, slots)) {
      const [about, content] = await redacted(file, redactor);
      if (ready.some(([{ name }]) => name === about.name)) unfit(`The skill returned two files named '${about.name}'.`);
      ready.push([about, content]);
    }
  } catch (error) {
    if (error instanceof UnfitFilesError) return failure("invalid_result", error.message);
    throw error;
  }
  for (const [index, [{ name }, content]] of ready.entries()) await post(slots[index], name, content);
  return { ...result, files: ready.map(([about]) => about) };
}

function listed(files: unknown, slots: Slot[]): File[] {
  if (!Array.isArray(files) || !files.every((file) => typeof file?.content === "function")) {
    unfit(
      'The skill\'s files must be a list, each made with new File(name, content), and File imported from "skillyard".',
    );
  }
  if (files.length > SHARED.FILE_COUNT) {
    unfit(`The skill returned ${files.length} files, and a result holds at most ${SHARED.FILE_COUNT}.`);
  }
  if (files.length > slots.length) {
    unfit(
      "This call has no place for files. A preview returns none, and a skill that does must name File in its own code.",
    );
  }
  return files;
}

async function redacted(file: File, redactor: Redactor): Promise<[StoredFile, Buffer]> {
  const name = typeof file.name === "string" ? redactor.text(file.name) : "";
  const fault = nameFault(name);
  if (fault) unfit(`The name of a file ${fault}.`);
  const type = file.mediaType?.split(";")[0].trim().toLowerCase();
  if (type !== undefined && !MEDIA_TYPE.test(type)) unfit("A media type is written as text/csv is.");
  let content = withinLimit(name, await file.content());
  if (redactor.reach) {
    const read = content.toString("latin1"); // a character for each byte, so all else stays as it was, in any encoding
    const clean = redactor.text(read);
    if (clean !== read) {
      if (content.includes(0)) unfit(`The file '${name}' holds a secret, and is not text from which it could be cut.`);
      content = withinLimit(name, Buffer.from(clean, "latin1"));
    }
  }
  const stated = type && redactor.text(file.mediaType!) === file.mediaType;
  return [{ name, ...(stated && { media_type: type }), size: content.length }, content];
}

function nameFault(name: string): string | undefined {
  if (!/[^. ]/.test(name)) return "must be text with more than dots and spaces";
  if (/[/\\]/.test(name)) return "must have no path in it: give only what follows the last slash";
  if (UNSHOWABLE.test(name)) return "must have no control characters";
  return Buffer.byteLength(name) > SHARED.NAME_BYTES ? `takes at most ${SHARED.NAME_BYTES} bytes` : undefined;
}

function withinLimit(name: string, content: Uint8Array): Buffer {
  if (content.length <= SHARED.FILE_BYTES) return Buffer.from(content.buffer, content.byteOffset, content.length);
  const [size, most] = [content.length.toLocaleString("en"), SHARED.FILE_BYTES / 2 ** 20];
  unfit(`The file '${name}' has ${size} bytes, and a file holds at most ${most} MiB.`);
}

function unfit(why: string): never {
  throw new UnfitFilesError(why);
}

async function post(slot: Slot, name: string, content: Buffer): Promise<void> {
  const boundary = crypto.randomUUID();
  const part = `--${boundary}\r\nContent-Disposition: form-data; name="`;
  const fields = Object.entries(slot.fields).map(([field, value]) => `${part}${field}"\r\n\r\n${value}\r\n`);
  const body = [`${fields.join("")}${part}file"; filename="file"\r\n\r\n`, content, `\r\n--${boundary}--\r\n`];
  const headers = { "Content-Type": `multipart/form-data; boundary=${boundary}` };
  await exchange(`The skill did its work, but '${name}' could not be stored`, "POST", slot.url, headers, body);
}

async function exchange(failed: string, method: string, url: string, headers = {}, body: (string | Buffer)[] = []) {
  let problem = "";
  for (const pause of SHARED.TRANSFER_PAUSES) {
    await sleep(pause * 1000);
    const answer = await send(method, url, headers, body, SHARED.SILENCE_SECONDS * 1000);
    if (answer.ok) return answer.body;
    problem = answer.problem;
    if (answer.status && answer.status < 500) break;
  }
  throw new Error(`${failed}: ${problem}`);
}
