/**
 * Finds a secret in text, however it was escaped, encoded or wrapped.
 *
 * It follows `_spellings.py`, which gives the reasons, the patterns and the limits. The same tests hold both.
 */

import { readFileSync } from "node:fs";
import { inspect } from "node:util";

type Span = [start: number, end: number];

const ESCAPE = new RegExp(SHARED.ESCAPE_PATTERN, "g");
// Node prints a text of several lines as a sum of strings.
const GAP = new RegExp(`(?:${SHARED.GAP_PATTERN}|\`|\\+(?<=['"\`] \\+)(?=\\r?\\n))+`, "g");
const CONTROLS: Record<string, string> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" };

let entities: Record<string, string> | undefined;

export class Spellings {
  readonly plain: Set<string>;
  readonly reach: number;
  private readonly wrapped: Set<string>;
  private readonly shortest: number;

  constructor(secrets: Iterable<string>) {
    const values = [...secrets].flatMap((secret) => [secret, secret.trim()]).filter((value) => value.trim());
    this.plain = new Set(values.flatMap(plainForms));
    this.wrapped = new Set(values.flatMap(wrappableForms));
    const lengths = [...this.plain, ...this.wrapped].map((form) => form.length);
    this.shortest = Math.min(...lengths);
    this.reach = 8 * Math.max(0, ...lengths) + 256;
  }

  /** Where secrets are, in order. Those that overlap are joined. */
  spans(text: string): Span[] {
    if (text.length < this.shortest) return [];
    const step = Math.max(SHARED.WINDOW_CHARACTERS, 4 * this.reach);
    const found: Span[] = [];
    for (let offset = 0; offset < text.length; offset += step) {
      for (const [reading, form] of this.searches(text.slice(offset, offset + step + this.reach))) {
        for (const at of occurrences(form, reading.text)) {
          const [start, end] = reading.original(at, at + form.length);
          found.push([offset + start, offset + end]);
        }
      }
    }
    const joined: Span[] = [];
    for (const [start, end] of found.sort((one, other) => one[0] - other[0])) {
      const last = joined.at(-1);
      if (last && start < last[1]) last[1] = Math.max(end, last[1]);
      else joined.push([start, end]);
    }
    return joined;
  }

  /** Where a secret may begin that goes on after this text, or else the text's length. */
  unfinishedStart(text: string): number {
    const offset = Math.max(0, text.length - this.reach);
    let first = text.length;
    for (const [reading, form, shortest] of this.searches(text.slice(offset))) {
      const start = startAtEnd(form, reading.text, shortest);
      if (start >= 0) first = Math.min(first, offset + reading.original(start, start + 1)[0]);
    }
    return first;
  }

  /** Each reading of a text with each form to look for in it, and the shortest start of that form that counts. */
  private *searches(text: string): Generator<[Reading, string, number]> {
    for (const reading of unescaped(text)) {
      for (const form of this.plain) yield [reading, form, 1];
      const closed = reading.replacing(GAP, () => "");
      for (const form of this.wrapped) yield [closed, form, SHARED.SHORTEST_START_CHARACTERS];
    }
  }
}

/** A text, made from another by replacing a pattern's matches. The way back is worked out only for a find. */
class Reading {
  /** Where each replacement starts and ends in this text, and what it replaced. */
  private changes?: { here: Span; there: Span }[];

  constructor(
    readonly text: string,
    private readonly made?: { from: Reading; pattern: RegExp; replace(match: string): string },
  ) {}

  replacing(pattern: RegExp, replace: (match: string) => string): Reading {
    return new Reading(this.text.replace(pattern, replace), { from: this, pattern, replace });
  }

  /** The part of the very first text that this part stands for. */
  original(start: number, end: number): Span {
    return this.made ? this.made.from.original(this.source(start)[0], this.source(end - 1)[1]) : [start, end];
  }

  private source(index: number): Span {
    const changes = (this.changes ??= this.findChanges());
    let [low, high] = [0, changes.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (changes[middle].here[0] <= index) low = middle;
      else high = middle;
    }
    const { here, there } = changes[low];
    const at = there[1] + index - here[1];
    return index < here[1] ? there : [at, at + 1];
  }

  private findChanges(): { here: Span; there: Span }[] {
    const { from, pattern, replace } = this.made!;
    const changes: { here: Span; there: Span }[] = [{ here: [0, 0], there: [0, 0] }];
    for (const { 0: match, index } of from.text.matchAll(pattern)) {
      const { here, there } = changes.at(-1)!;
      const start = here[1] + index - there[1];
      changes.push({ here: [start, start + replace(match).length], there: [index, index + match.length] });
    }
    return changes;
  }
}

/** The text, and then what it is with one level of escapes after another undone. */
function unescaped(text: string): Reading[] {
  const readings = [new Reading(text)];
  while (readings.length <= SHARED.ESCAPE_DEPTH) {
    const undone = readings.at(-1)!.replacing(ESCAPE, unescapeOne);
    if (undone.text === readings.at(-1)!.text) break;
    readings.push(undone);
  }
  return readings;
}

function unescapeOne(escape: string): string {
  const character = (digits: string, base: number) => {
    const number = parseInt(digits, base);
    return number <= 0x10ffff ? String.fromCodePoint(number) : escape;
  };
  const [mark, kind] = escape;
  if (mark === "%") return character(escape.replace(/^%u?/, ""), 16);
  if (mark === "&" && kind !== "#") {
    entities ??= JSON.parse(readFileSync(`${__dirname}/${SHARED.ENTITIES_FILE}`, "utf8"));
    return entities![escape.slice(1)] ?? escape;
  }
  if (mark === "&") return "Xx".includes(escape[2]) ? character(escape.slice(3), 16) : character(escape.slice(2), 10);
  if (escape.length === 2) return CONTROLS[kind] ?? kind;
  if (kind === "u") return JSON.parse(`"${escape}"`);
  return "Ux".includes(kind) ? character(escape.slice(2), 16) : character(escape.slice(1), 8);
}

/** Spells a secret as it may stand in an unescaped text, where what looks like an escape in it is undone too. */
function plainForms(secret: string): string[] {
  const spelled = [secret, Buffer.from(secret).toString("latin1")].flatMap((form) => [form, form.replaceAll(" ", "+")]);
  const undone = spelled.flatMap(unescaped).map(({ text }) => text);
  const printed = inspect(secret, { breakLength: Infinity, maxStringLength: null }).slice(1, -1);
  const least = Math.min(secret.length, SHARED.SHORTEST_BASE64_CHARACTERS);
  return [...spelled, ...inJson(secret), printed, ...undone.filter((form) => form.length >= least)];
}

/** The forms that are looked for with their gaps closed. */
function wrappableForms(secret: string): string[] {
  const raw = Buffer.from(secret);
  const component = encodeURIComponent(secret.toWellFormed());
  const inForm = new URLSearchParams({ "": secret }).toString().slice(1);
  const strictly = component.replace(/[!'()*]/g, (mark) => `%${hex(mark)}`).replaceAll("%20", "+");
  const base64 = [secret, ...inJson(secret), component, inForm, strictly]
    .flatMap((inside) => atEveryOffset(Buffer.from(inside), (data) => data.toString("base64"), 3, 6))
    .flatMap((form) => [form, form.replaceAll("+", "-").replaceAll("/", "_"), form.replaceAll("+", "")]);
  const cased = [raw.toString("hex").toUpperCase(), ...atEveryOffset(raw, base32, 5, 5)];
  const quotedPrintable = raw
    .toString("latin1")
    .replace(/[^\t\r\n -<>-~]|[ \t](?=\r?\n|$)/g, (byte) => `=${hex(byte)}`);
  const asBufferInJson = raw.join(",");
  const others = [
    ...plainForms(secret),
    quotedPrintable,
    asBufferInJson,
    ...cased,
    ...cased.map((form) => form.toLowerCase()),
  ];
  return [
    ...others.map((form) => form.replace(GAP, "")).filter((form) => form.length >= SHARED.SHORTEST_CHARACTERS),
    ...base64.filter((form) => form.length >= SHARED.SHORTEST_BASE64_CHARACTERS),
  ];
}

/** As Node writes it in JSON, and as those do who keep to ASCII. */
function inJson(secret: string): string[] {
  const quoted = JSON.stringify(secret).slice(1, -1);
  return [quoted, quoted.replace(/[^ -~]/g, (unit) => `\\u${hex(unit).toLowerCase().padStart(4, "0")}`)];
}

function hex(character: string): string {
  return character.charCodeAt(0).toString(16).toUpperCase().padStart(2, "0");
}

/** The secret encoded alone, and the characters that it alone decides inside longer data such as `user:secret`. */
function atEveryOffset(raw: Buffer, encode: (data: Buffer) => string, block: number, bits: number): string[] {
  const inside = Array.from({ length: block }, (_, offset) =>
    encode(Buffer.concat([Buffer.alloc(offset), raw])).slice(
      Math.ceil((offset * 8) / bits),
      Math.floor(((offset + raw.length) * 8) / bits),
    ),
  );
  return [encode(raw), encode(raw).replace(/=+$/, ""), ...inside];
}

function base32(data: Buffer): string {
  const groups =
    Array.from(data, (byte) => byte.toString(2).padStart(8, "0"))
      .join("")
      .match(/.{1,5}/g) ?? [];
  const letters = groups.map((bits) => "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"[parseInt(bits.padEnd(5, "0"), 2)]);
  return letters.join("").padEnd(Math.ceil(letters.length / 8) * 8, "=");
}

/** Finds enough occurrences to cover all: of those that overlap one, only the last. */
function* occurrences(form: string, text: string): Generator<number> {
  for (let start = text.indexOf(form); start >= 0;) {
    yield start;
    const overlapping = text.slice(start + 1, start + 2 * form.length - 1).lastIndexOf(form);
    start = overlapping >= 0 ? start + 1 + overlapping : text.indexOf(form, start + form.length);
  }
}

/** Where the text's longest end begins that is a start of the form, but not all of it. -1 if there is none. */
function startAtEnd(form: string, text: string, shortest: number): number {
  const head = form.slice(0, shortest);
  let start = text.indexOf(head, text.length - form.length + 1);
  while (start >= 0 && !form.startsWith(text.slice(start))) start = text.indexOf(head, start + 1);
  return start;
}
