"""A skill's log: one JSON object a line, with secrets taken out."""

import json
import sys
from collections.abc import Callable, Mapping
from typing import Any

from skillyard._json import NotJsonError, plain
from skillyard._redaction import Redactor

# For the message and for each field, so that a line stays one CloudWatch event.
FIELD_CHARACTERS = 16_000


class Logger:
    """A skill's log.

    Called like `logging.Logger`, and keywords become fields: `log.info("sent %d", count, channel=channel)`.
    """

    def __init__(self, write: Callable[[str], None], redactor: Redactor, *, skill: str, run_id: str) -> None:
        self._write = write
        self._redactor = redactor
        self._scope = {"skill": skill, "run_id": run_id}

    def debug(self, message: object, /, *args: object, **fields: Any) -> None:
        self._log("DEBUG", message, args, fields)

    def info(self, message: object, /, *args: object, **fields: Any) -> None:
        self._log("INFO", message, args, fields)

    def warning(self, message: object, /, *args: object, **fields: Any) -> None:
        self._log("WARNING", message, args, fields)

    def error(self, message: object, /, *args: object, **fields: Any) -> None:
        self._log("ERROR", message, args, fields)

    def critical(self, message: object, /, *args: object, **fields: Any) -> None:
        self._log("CRITICAL", message, args, fields)

    def exception(self, message: object, /, *args: object, **fields: Any) -> None:
        """Logs an error, with the traceback of the exception that is being handled."""
        self._log("ERROR", message, args, {"exc_info": True, **fields})

    def _log(self, level: str, message: object, args: tuple[object, ...], fields: dict[str, Any]) -> None:
        if isinstance(fields.get("extra"), Mapping):
            fields.update(fields.pop("extra"))
        if cause := fields.pop("exc_info", None):
            fields["traceback"] = _traceback(cause)
        own = {"level": level, "message": self._field(_format(message, args)), **self._scope}
        record = dict(own)
        for key, value in fields.items():
            name = self._redactor.text(str(key))
            record[f"{name}_" if name in own else name] = self._field(value)
        self._write(json.dumps(record))

    def _field(self, value: object) -> Any:
        try:
            data = plain(value)
        except NotJsonError:
            data = _format(value, ())
        data = self._redactor.value(data)
        text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
        if len(text) <= FIELD_CHARACTERS:
            return data
        half = FIELD_CHARACTERS // 2  # a traceback's end matters as much as its start
        return f"{text[:half]} [{len(text) - 2 * half} characters left out] {text[-half:]}"


def _format(message: object, args: tuple[object, ...]) -> str:
    """Fills in a message, and never raises: a slip in a log call must not fail a run that has had its effect."""
    try:
        text = str(message)
    except Exception:
        return f"<{type(message).__name__}>"
    if not args:
        return text
    try:
        return text % (args[0] if len(args) == 1 and isinstance(args[0], Mapping) else args)
    except Exception:
        return " ".join([text, *(_format(arg, ()) for arg in args)])


def _traceback(cause: object) -> str:
    import traceback

    return "".join(traceback.format_exception(cause if isinstance(cause, BaseException) else sys.exception()))


def write_line(line: str) -> None:
    sys.stdout.write(line + "\n")
    sys.stdout.flush()
