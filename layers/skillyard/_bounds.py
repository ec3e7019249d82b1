"""Keeps a result small enough to hand to a model, and still valid JSON. Internal."""

import json
from bisect import bisect_right

from skillyard import _wire

RESULT_CHARACTERS = 200_000
ERROR_CHARACTERS = 10_000

_COUNTED = ("success", "data", "error", "code", "truncated")


def bound(result: _wire.Result, characters: int = RESULT_CHARACTERS) -> _wire.Result:
    """Gives the result, cut until its compact JSON fits. Bounding twice changes nothing; other keys pass uncounted."""
    bounded = result.copy()
    if len(result.get("error", "")) > ERROR_CHARACTERS:
        bounded["error"] = result["error"][:ERROR_CHARACTERS]
        bounded["truncated"] = True
    if "data" in result and _size(bounded) > characters:
        bounded["data"] = ""
        bounded["truncated"] = True
        bounded["data"] = _first_part(_compact(result["data"]), characters - _size(bounded))
    return bounded


def _first_part(text: str, room: int) -> str:
    """The longest start of `text` that takes at most `room` characters once it is escaped."""
    lengths = range(min(len(text), room) + 1)
    return text[: bisect_right(lengths, room, key=lambda length: len(_compact(text[:length])) - len('""')) - 1]


def _size(result: _wire.Result) -> int:
    return len(_compact({key: value for key, value in result.items() if key in _COUNTED}))


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
