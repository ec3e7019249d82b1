/** Turns a handler's value into plain JSON data of a size to hand to a model, or says where it is not JSON. */

import type { Result } from "./wire";

export class NotJsonError extends Error {
  /** Filled in on the way out, so that good data pays nothing for it. */
  path: (string | number)[] = [];
}

/** A copy as `JSON.stringify` would write it. What that would silently empty or turn to null is refused. */
export function plain(given: any, depth = 0): unknown {
  const value = typeof given?.toJSON === "function" && !ArrayBuffer.isView(given) ? given.toJSON() : given;
  if (value === undefined || value === null || typeof value === "boolean") return value ?? null;
  if (typeof value === "string") return value.toWellFormed();
  if (typeof value === "number") {
    if (!Number.isFinite(value)) throw new NotJsonError(`is ${value}`);
    return value;
  }
  if (!Array.isArray(value) && Object.prototype.toString.call(value) !== "[object Object]") {
    throw new NotJsonError(`is of type ${typeOf(value)}`);
  }
  if (depth === SHARED.MAX_DEPTH) throw new NotJsonError(`is nested more than ${depth} deep, or contains itself`);
  const member = (item: unknown, place: string | number) => {
    try {
      return plain(item, depth + 1);
    } catch (error) {
      if (error instanceof NotJsonError) error.path.unshift(place);
      throw error;
    }
  };
  if (Array.isArray(value)) return Array.from(value, member);
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  return Object.fromEntries(entries.map(([key, item]) => [key.toWellFormed(), member(item, key)]));
}

export function typeOf(value: unknown): string {
  return value === null ? "null" : (typeof value === "object" && value.constructor?.name) || typeof value;
}

/** Gives the result, cut until its compact JSON fits. Characters are counted as Python counts them. */
export function bound(result: Result): Result {
  const { files, ...counted } = result;
  const { error, data } = counted;
  if (error !== undefined && length(error) > SHARED.ERROR_CHARACTERS) {
    return { ...result, error: start(error, SHARED.ERROR_CHARACTERS).join(""), truncated: true };
  }
  if (length(JSON.stringify(counted)) <= SHARED.RESULT_CHARACTERS) return result;
  const cut = { ...counted, data: "", truncated: true };
  let room = SHARED.RESULT_CHARACTERS - JSON.stringify(cut).length;
  for (const character of start(JSON.stringify(data), room)) {
    if ((room -= length(JSON.stringify(character)) - '""'.length) < 0) break;
    cut.data += character;
  }
  return { ...result, ...cut };
}

function length(text: string): number {
  return text.replace(/[\udc00-\udfff]+/g, "").length;
}

function start(text: string, characters: number): string[] {
  return Array.from(text.slice(0, 2 * characters)).slice(0, characters);
}
