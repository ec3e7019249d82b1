"""Calls a handler, and turns whatever it does into a redacted, bounded result. Internal."""

import sys
from collections.abc import Awaitable, Callable
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal

from skillyard import _wire
from skillyard._bounds import bound
from skillyard._context import SkillContext
from skillyard._json import MAX_DEPTH, NotJsonError, encodable, plain
from skillyard._redaction import Redactor
from skillyard._results import SkillResult, ok
from skillyard._secrets import MissingSecretError

if TYPE_CHECKING:
    import asyncio

    from skillyard._typed.signature import Signature

Handler = Callable[[SkillContext], object]
Store = Callable[[list[Any]], list[Any]]  # takes a result's files, and gives what stands for them
Code = Literal[
    "skill_failed",
    "skill_error",
    "timeout",
    "crashed",
    "out_of_memory",
    "invalid_input",
    "invalid_result",
    "missing_secret",
    "no_preview",
]


class NoPreviewError(Exception):
    """The handler has no `preview`, though its source looked as if it might."""


class Refusal(Exception):
    """A typed skill's input or result is not of its type. It is no fault of the code's, so it has no traceback."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


def failure(code: Code, error: str) -> _wire.Result:
    return {"success": False, "error": encodable(error), "code": code}


def timed_out(seconds: float) -> _wire.Result:
    return failure("timeout", f"The skill was stopped: it did not finish within {seconds:g} s.")


def handler_for(action: str | None, module: ModuleType) -> Handler:
    """Picks the function of a handler's module that an invocation's `action` asks for."""
    typed = _typed(module)
    if action == "preview":
        preview: Handler | None = getattr(module, "preview", None)
        if not callable(preview):
            raise NoPreviewError
        return typed.preview(preview) if typed else preview
    execute: Handler = typed.handler() if typed else module.execute
    if not callable(execute):
        raise TypeError("execute is not a function")
    return (lambda _: ok()) if action == "load" else execute


def _typed(module: ModuleType) -> "Signature | None":
    """Gives the module's `@skill`, if it has one. Only then is pydantic imported."""
    decorator = sys.modules.get("skillyard._typed")
    if decorator is None or not decorator.marked(module):
        return None
    from skillyard._typed.signature import Signature

    return Signature.of(module)


def run_handler(
    load: Callable[[], Handler], ctx: SkillContext, redactor: Redactor, store: Store = list
) -> _wire.Result:
    try:
        returned = load()(ctx)
        result = _result_of(_wait_for(returned) if isinstance(returned, Awaitable) else returned)
        if "files" in result:
            result = _with_files_stored(result, redactor, store)
        if result.get("code") == "invalid_result":
            ctx.log.error(result["error"])
        return bound(redactor.result(result))
    except KeyboardInterrupt:
        raise
    except NoPreviewError:
        return failure("no_preview", "The handler has no preview function.")
    except Refusal as refusal:
        ctx.log.error(str(refusal))
        return bound(redactor.result(failure(refusal.code, str(refusal))))
    except BaseException as error:
        ctx.log.exception("The skill raised %s", type(error).__name__)
        return bound(redactor.result(_failure_of(error)))


def _result_of(returned: object) -> _wire.Result:
    if isinstance(returned, SkillResult):
        returned = {
            "success": returned.success,
            "data": returned.data,
            "error": returned.error,
            "files": returned.files,
        }
    match returned:
        case {"success": True, **rest}:
            if stray := rest.keys() - {"data", "error", "files"}:
                return failure("invalid_result", f"The skill's result has {sorted(map(str, stray))} outside 'data'.")
            return _success(rest.get("data"), rest.get("files"))
        case {"success": False, "error": str(error)}:
            return failure("skill_failed", error)
        case {"success": False}:
            return failure("invalid_result", "The skill failed, but its error is not text.")
    return failure("invalid_result", f"The skill returned {type(returned).__name__}, not ok(data) or fail(error).")


def _success(data: object, files: Any) -> _wire.Result:
    try:
        result: _wire.Result = {"success": True, "data": plain(data)}
    except NotJsonError as error:
        path = error.path if error.path.count("[") < MAX_DEPTH else ""
        return failure("invalid_result", f"The skill's result is not JSON: data{path} {error}.")
    if files:
        result["files"] = files
    return result


def _with_files_stored(result: _wire.Result, redactor: Redactor, store: Store) -> _wire.Result:
    from skillyard._files import UnfitFilesError, ready

    try:
        return {**result, "files": store(ready(result["files"], redactor))}
    except UnfitFilesError as error:
        return failure("invalid_result", str(error))


def _failure_of(error: BaseException) -> _wire.Result:
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    if isinstance(error, MissingSecretError):
        return failure("missing_secret", str(error))
    if isinstance(error, MemoryError):
        return failure("out_of_memory", "The skill ran out of memory.")
    if isinstance(error, SystemExit):
        return failure("crashed", "The skill exited without a result.")
    try:
        detail = str(error)
    except Exception:
        detail = ""
    return failure("skill_error", f"{type(error).__name__}: {detail}" if detail else type(error).__name__)


@cache
def _loop() -> "asyncio.AbstractEventLoop":
    """Gives the one event loop of all calls, since a client that a handler keeps between them is tied to its loop."""
    import asyncio
    import atexit

    loop = asyncio.new_event_loop()
    atexit.register(loop.close)
    return loop


def _wait_for(pending: Awaitable[object]) -> object:
    import asyncio

    loop = _loop()
    try:
        return loop.run_until_complete(pending)
    finally:
        # A task left behind would go on during someone else's call.
        if tasks := asyncio.all_tasks(loop):
            for task in tasks:
                task.cancel()
            loop.run_until_complete(asyncio.gather(*tasks, return_exceptions=True))
