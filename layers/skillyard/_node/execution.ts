/** Finds a module's handler, calls it, and turns whatever it does into a redacted, bounded result. */

import type { SkillContext } from "skillyard";
import { bound, NotJsonError, plain, typeOf } from "./json";
import type { Redactor } from "./redaction";
import { failure, type Result, type Slot } from "./wire";

type Handler = (ctx: SkillContext) => unknown;
type Exports = Record<string, any>;

class NoPreviewError extends Error {}

// Found once, so that a class has one instance for all calls.
let skill: Exports | undefined;

/** Picks the function that an invocation's `action` asks for. */
export function handlerFor(action: string | undefined, module: Exports): Handler {
  const found = (skill ??= skillIn(module));
  if (action === "load") return () => ({ success: true });
  if (action !== "preview") return (ctx) => found.execute(ctx);
  const owner = [found, module, module.default].find((each) => typeof each?.preview === "function");
  if (!owner) throw new NoPreviewError();
  return (ctx) => owner.preview(ctx);
}

export async function runHandler(
  load: () => Promise<Handler>,
  ctx: SkillContext,
  redactor: Redactor,
  slots: Slot[] = [],
): Promise<Result> {
  const { log } = ctx;
  let result: Result;
  try {
    result = resultOf(await (await load())(ctx));
    if (result.files) result = await require("./files").withFilesStored(result, slots, redactor);
    if (result.code === "invalid_result") log.error(result.error);
  } catch (err) {
    if (err instanceof NoPreviewError) return failure("no_preview", "The handler has no preview function.");
    log.error({ err }, "The skill threw %s", err instanceof Error ? err.name : typeOf(err));
    result = failureOf(err);
  }
  return bound(redactor.result(result));
}

function skillIn(module: Exports): Exports {
  // All that a CommonJS module exports is its `default`.
  const exported: Exports = { ...(typeof module.default === "object" && module.default), ...module };
  const executes = (value: any) => typeof value?.execute === "function";
  const isClass = (value: any) => executes(value?.prototype);
  const chosen = [exported.handler, module.default, module.default?.default].filter(Boolean);
  const found = chosen.find((value) => executes(value) || isClass(value)) ?? (executes(module) ? module : undefined);
  if (found) return executes(found) ? found : new found();
  const classes = [...new Set(Object.values(exported).filter(isClass))];
  if (classes.length === 1) return new classes[0]();
  if (classes.length) {
    const names = classes.map((each) => each.name).join(" and ");
    throw new TypeError(`The classes ${names} each have an execute method. Export one as the default.`);
  }
  const alone = chosen.find((value) => typeof value === "function");
  if (alone) return { execute: alone };
  throw new TypeError("The handler exports nothing to call. Write: export const handler = { execute(ctx) { … } }");
}

function resultOf(returned: any): Result {
  const invalid = (error: string) => failure("invalid_result", error);
  if (returned?.success === false) {
    const { error } = returned;
    return typeof error === "string"
      ? failure("skill_failed", error)
      : invalid("The skill failed, but its error is not text.");
  }
  if (returned?.success !== true)
    return invalid(`The skill returned ${typeOf(returned)}, not ok(data) or fail(error).`);
  const stray = Object.keys(returned).filter((key) => !["success", "data", "error", "files"].includes(key));
  if (stray.length) return invalid(`The skill's result has ${JSON.stringify(stray.sort())} outside 'data'.`);
  try {
    const { data, files } = returned;
    return { success: true, data: plain(data), ...(files && files.length !== 0 && { files }) };
  } catch (error) {
    if (!(error instanceof NotJsonError)) throw error;
    const path = error.path.length < SHARED.MAX_DEPTH ? error.path.map((step) => `[${JSON.stringify(step)}]`) : [];
    return invalid(`The skill's result is not JSON: data${path.join("")} ${error.message}.`);
  }
}

function failureOf(thrown: unknown): Result {
  if (!(thrown instanceof Error)) {
    return failure("skill_error", typeof thrown === "string" ? thrown : `The skill threw ${typeOf(thrown)}.`);
  }
  if (thrown.name === "MissingSecretError") return failure("missing_secret", thrown.message);
  return failure("skill_error", thrown.message ? `${thrown.name}: ${thrown.message}` : thrown.name);
}
