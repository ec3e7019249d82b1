/** Takes the values of secrets out of text and JSON, and alters nothing else, as `_redaction.py` does. */

import type { Spellings } from "./spellings";
import type { Result } from "./wire";

/** Removes each secret that it was told of. It forgets none, since a rotated one may still be valid. */
export class Redactor {
  private readonly secrets = new Set<string>();
  private tokens: string[] = [];
  private spellings?: Spellings;

  add(secret: string): void {
    if (!this.secrets.has(secret)) this.spell([...this.secrets.add(secret), ...this.tokens]);
  }

  /** Adds a call's access tokens. Only the latest are kept, or a warm function would slow with each person. */
  addTokens(tokens: string[]): void {
    const known = this.tokens;
    this.tokens = [...known.filter((each) => !tokens.includes(each)).slice(-SHARED.TOKEN_COUNT), ...tokens];
    if (tokens.some((each) => !known.includes(each))) this.spell([...this.secrets, ...this.tokens]);
  }

  private spell(values: string[]): void {
    this.spellings = new (require("./spellings").Spellings)(values);
  }

  /** The most characters that one secret is taken to fill. */
  get reach(): number {
    return this.spellings?.reach ?? 0;
  }

  text(text: string): string {
    return this.part(text, 0, text.length);
  }

  /** `text.slice(start, end)`, also without its share of a secret that begins before it or ends after it. */
  part(text: string, start: number, end: number): string {
    let [kept, done] = ["", start];
    for (const [first, last] of this.spellings?.spans(text) ?? []) {
      if (first < end && last > start) [kept, done] = [kept + text.slice(done, first) + SHARED.MARK_TEXT, last];
    }
    return kept + text.slice(done, end);
  }

  /** A JSON value with its strings and keys redacted, and any number that is itself a secret. */
  value(value: any, then = (text: string) => text): unknown {
    if (typeof value === "string") return then(this.text(value));
    if (typeof value === "number") return this.spellings?.plain.has(String(value)) ? SHARED.MARK_TEXT : value;
    if (Array.isArray(value)) return value.map((item) => this.value(item, then));
    if (typeof value !== "object" || value === null) return value;
    const redacted = new Map<string, unknown>();
    for (const [key, item] of Object.entries(value)) {
      const stem = this.text(key);
      let name = stem;
      for (let copy = 2; name !== key && (redacted.has(name) || Object.hasOwn(value, name)); copy++) {
        name = `${stem} (${copy})`;
      }
      redacted.set(name, this.value(item, then));
    }
    return Object.fromEntries(redacted);
  }

  result(result: Result): Result {
    if (!this.spellings) return result;
    return result.success
      ? { ...result, data: this.value(result.data) }
      : { ...result, error: this.text(result.error!) };
  }

  /** Where a secret may begin that goes on after this text, or else the text's length. */
  unfinishedStart(text: string): number {
    return this.spellings?.unfinishedStart(text) ?? text.length;
  }
}
