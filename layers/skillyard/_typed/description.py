"""Describes a typed handler: what its manifest would say. As a program, it is the process in which `check` does so."""

import importlib
import inspect
import json
import os
import re
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn, NotRequired, TypedDict

from pydantic import PydanticUserError, TypeAdapter

from skillyard._typed import OPTIONS, DefinitionError
from skillyard._typed.schemas import Schema, inputs_of, output_of
from skillyard._typed.signature import Signature

_ARGUMENTS = re.compile(r"(?m)^(?:Args|Arguments|Parameters):\n((?:[ \t]+.*\n?|\n)+)")
_ARGUMENT = re.compile(r"(?m)^([ \t]+)(\w+)(?: \(.*?\))?:(.*(?:\n\1[ \t]+.*)*)")


class Description(TypedDict):
    function: str
    options: dict[str, Any]  # the decorator's arguments
    docstring: str
    inputs: dict[str, Schema]
    output: Schema | None
    has_preview: bool


class Fault(TypedDict):
    """Why a handler has no description. It has the `file` and `line` of an exception, or else a `parameter`."""

    message: str
    file: NotRequired[str]
    line: NotRequired[int]
    parameter: NotRequired[str]


def describe(module: ModuleType) -> Description:
    signature = Signature.of(module)
    docstring, notes = _split(inspect.getdoc(signature.function) or "")
    inputs = _explained(lambda: inputs_of(signature.inputs), signature.types)
    for key, schema in inputs.items():
        if words := notes.get(key.removesuffix("?")):
            schema.setdefault("description", words)
    output = None
    if signature.returns is not Any:
        output = _explained(lambda: output_of(signature.output), {"return": signature.returns})
    preview = getattr(module, "preview", None)
    if has_preview := callable(preview) and preview is not signature.function:
        signature.preview(module.preview)
    return {
        "function": getattr(signature.function, "__name__", ""),
        "options": getattr(signature.function, OPTIONS),
        "docstring": docstring,
        "inputs": inputs,
        "output": output,
        "has_preview": has_preview,
    }


def _split(docstring: str) -> tuple[str, dict[str, str]]:
    """Takes the section `Args:` out of a docstring, and gives what it says of each parameter."""
    section = _ARGUMENTS.search(docstring)
    notes = {name: " ".join(words.split()) for _, name, words in _ARGUMENT.findall(section[1] if section else "")}
    return _ARGUMENTS.sub("", docstring, count=1).strip(), notes


def _explained(make: Callable[[], Any], types: dict[str, Any]) -> Any:
    """Gives a schema, or says which of these annotations has none."""
    try:
        return make()
    except PydanticUserError:
        for name, kind in types.items():
            try:
                TypeAdapter(kind).json_schema(mode="serialization" if name == "return" else "validation")
            except PydanticUserError as error:
                raise DefinitionError(f"{name}: {_cause(error, kind)}", name) from None
        raise


def _cause(error: BaseException, kind: object = None) -> str:
    """Words an exception. Pydantic's own advice on a type without a schema would lead to a second error."""
    code = error.code if isinstance(error, PydanticUserError) else None
    if code in ("schema-for-unknown-type", "invalid-for-json-schema"):
        named = re.search(r"<class '([^']+)'>", str(error))
        what = named[1] if named else inspect.formatannotation(kind) if kind else "a field's type"
        mend = "use text, numbers, dates, enums, lists, dicts, dataclasses or models of those"
        return f"{what.removeprefix('handler.')} has no JSON Schema; {mend}"
    if code == "class-not-fully-defined":
        return "one of its fields has a type that is not defined; import that at the top level"
    if isinstance(error, ModuleNotFoundError):
        return f"{error}; put it in this folder, or list its package in the skill's requirements.txt"
    words = error.message if isinstance(error, PydanticUserError) else error
    return f"{type(error).__name__}: {words}"


class _TooSlow(BaseException):
    pass


def _fault(error: BaseException, home: Path, seconds: int) -> Fault:
    if isinstance(error, DefinitionError):
        return {"message": str(error), "parameter": error.parameter}
    if isinstance(error, _TooSlow):
        message = f"its import was still here after {seconds} s; move slow work into the function"
    elif isinstance(error, KeyError) and traceback.extract_tb(error.__traceback__)[-1].filename == "<frozen os>":
        message = f"there is no environment variable {error}; in the function, use ctx.secret or ctx.config"
    else:
        message = _cause(error)
    fault: Fault = {"message": message}
    for frame in traceback.extract_tb(error.__traceback__):
        if (path := Path(frame.filename)).is_relative_to(home):
            fault["file"], fault["line"] = path.relative_to(home).as_posix(), frame.lineno or 1
    return fault


def _interrupt(*_: object) -> NoReturn:
    raise _TooSlow


def _main(answer: Path, seconds: int) -> NoReturn:
    """Describes the handler in the working folder. The answer goes to a file, since the handler may print."""
    home = Path.cwd()
    sys.path.insert(0, str(home))
    signal.signal(signal.SIGALRM, _interrupt)
    signal.alarm(seconds)
    try:
        text = json.dumps({"description": describe(importlib.import_module("handler"))}, default=repr, allow_nan=False)
    except BaseException as error:
        text = json.dumps({"fault": _fault(error, home, seconds)})
    answer.write_text(text, encoding="utf-8")
    os._exit(0)  # without waiting for the handler's threads


if __name__ == "__main__":
    _main(Path(sys.argv[1]), int(sys.argv[2]))
