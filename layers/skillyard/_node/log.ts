/** A skill's log, called as pino's is: one JSON object a line, with secrets taken out. */

import { format, inspect } from "node:util";
import type { Logger } from "skillyard";
import { plain } from "./json";

// By pino's names, the levels of a Python skill's lines.
const LEVELS = { trace: "DEBUG", debug: "DEBUG", info: "INFO", warn: "WARNING", error: "ERROR", fatal: "CRITICAL" };
// Node would cut a long string, and what is left of a secret would not be recognised.
const WHOLE = { maxStringLength: null };

/** `clean` redacts a JSON value. */
export function logger(
  write: (line: string) => void,
  clean: (value: unknown) => any,
  scope: { skill: string; run_id: string },
  bindings: object = {},
): Logger {
  const field = (value: unknown) => shortened(clean(asJson(value)));
  const log = (level: string, first: unknown, ...rest: unknown[]) => {
    const hasFields = typeof first === "object" && first !== null;
    const fields: Record<string, unknown> = {
      ...bindings,
      ...(first instanceof Error ? { err: first } : hasFields && first),
    };
    const words = hasFields ? rest : [first, ...rest];
    const cause = ["err", "error"].find((name) => fields[name] instanceof Error);
    if (cause) {
      if (!words.length) words.push((fields[cause] as Error).message);
      fields.traceback = inspect(fields[cause], WHOLE);
      delete fields[cause];
    }
    const own = { level, message: field(format(...words)), ...scope };
    const others = Object.entries(fields)
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) => [Object.hasOwn(own, name) ? `${name}_` : clean(name), field(value)]);
    write(JSON.stringify({ ...own, ...Object.fromEntries(others) }));
  };
  const method =
    (level: string) =>
    (first: unknown, ...rest: unknown[]) => {
      try {
        log(level, first, ...rest);
      } catch {
        log(level, "A log line could not be written"); // a slip in a log call must not fail a run that has had its effect
      }
    };
  return {
    ...Object.fromEntries(Object.entries(LEVELS).map(([name, level]) => [name, method(level)])),
    child: (more: object) => logger(write, clean, scope, { ...bindings, ...more }),
  } as Logger;
}

function asJson(value: unknown): unknown {
  try {
    return plain(value);
  } catch {
    return inspect(value, WHOLE);
  }
}

/** So that a line stays one CloudWatch event. A traceback's end matters as much as its start. */
function shortened(data: unknown): unknown {
  const text = typeof data === "string" ? data : JSON.stringify(data);
  if (text.length <= SHARED.FIELD_CHARACTERS) return data;
  const half = SHARED.FIELD_CHARACTERS / 2;
  return `${text.slice(0, half)} [${text.length - 2 * half} characters left out] ${text.slice(-half)}`.toWellFormed();
}
