/** Turns what a worker and its children print into log lines, as `_runtime/output.py` does. */

import { StringDecoder } from "node:string_decoder";
import type { Redactor } from "./redaction";

/** Logs one stream by lines. It holds back what could start a secret, since one may span writes or lines. */
export class Output {
  private readonly decoder = new StringDecoder();
  private said = "";
  private held = "";

  constructor(
    private readonly redactor: Redactor,
    private readonly emit: (line: string) => void,
  ) {}

  feed(chunk: Buffer): void {
    this.held += this.decoder.write(chunk);
    const { reach } = this.redactor;
    const cut = this.held.lastIndexOf("\n") + 1;
    if (this.held.length - cut > SHARED.FIELD_CHARACTERS + reach) {
      this.release(this.held.length - reach);
    } else if (cut) {
      const start = this.redactor.unfinishedStart(this.said + this.held.slice(0, cut)) - this.said.length;
      this.release(this.held.slice(0, Math.max(0, start)).lastIndexOf("\n") + 1);
    }
  }

  finish(): void {
    this.held += this.decoder.end();
    this.release(this.held.length);
  }

  /** The end of what was said is kept, since a secret's first few characters may have passed for a word's. */
  private release(cut: number): void {
    if (!cut) return;
    const [whole, end] = [this.said + this.held, this.said.length + cut];
    const text = this.redactor.part(whole, this.said.length, end);
    [this.said, this.held] = [whole.slice(Math.max(0, end - this.redactor.reach), end), this.held.slice(cut)];
    for (const line of text.split(/\r?\n/)) if (line.trim()) this.emit(line);
  }
}
