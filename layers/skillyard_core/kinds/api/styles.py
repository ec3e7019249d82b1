"""Writes a value in each of OpenAPI's parameter styles."""

import json
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from skillyard_core.kinds.api.wire import Encoding

Escape = Callable[[str], str]

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|"}
# RFC 3986's reserved characters, but for those that would end the value or change its meaning in a query.
_RESERVED = ":/?@!$'()*,"
_TEXTUAL = ("json", "/jsonl", "/xml", "+xml", "yaml", "/graphql", "/javascript", "/jwt", "/sql", "-urlencoded")


def escaped(text: str) -> str:
    return quote(text, safe="")


def escape_for(encoding: Encoding) -> Escape:
    return (lambda text: quote(text, safe=_RESERVED)) if encoding.get("reserved") else escaped


def is_json(media_type: str) -> bool:
    return bare(media_type).endswith(("/json", "+json"))


def is_textual(media_type: str) -> bool:
    name = bare(media_type)
    return name.startswith("text/") or (not name.startswith("image/") and name.endswith(_TEXTUAL))


def bare(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def as_text(value: object) -> str:
    """Spells one value. No style says how to nest, so what lies further in is JSON."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:  # JSON Schema takes 1.0 as an integer
        value = int(value)
    return value if isinstance(value, str) else as_json(value)


def in_one_piece(name: str, value: Any, encoding: Encoding, escape: Escape) -> str:
    """Writes a value for a path or a header: `simple`, `label` or `matrix`."""
    value, style, explode = _as_document(value, encoding), encoding.get("style"), encoding.get("explode")
    if explode and isinstance(value, dict):
        pieces = [f"{escape(key)}={escape(as_text(item))}" for key, item in value.items() if item is not None]
    else:
        pieces = [escape(each) for each in _flat(value)]
        if not explode:
            pieces = [",".join(pieces)]
        if style == "matrix":
            pieces = [f"{escape(name)}={each}" if each else escape(name) for each in pieces]
    mark = {"label": ".", "matrix": ";"}.get(style or "")
    return "".join(mark + each for each in pieces) if mark else ",".join(pieces)


def in_pairs(name: str, value: Any, encoding: Encoding, escape: Escape) -> list[tuple[str, str]]:
    """Writes a value for a query, a cookie or a form. The values are escaped, and the names not yet."""
    value, style = _as_document(value, encoding), encoding.get("style", "form")
    if style == "deepObject":
        return [(key, escape(text)) for key, text in _deep(name, value)]
    if value in ([], {}):
        return []
    if not encoding.get("explode", True):
        delimiter = escape(_DELIMITERS[style]) if style in _DELIMITERS else ","
        return [(name, delimiter.join(map(escape, _flat(value))))]
    named = value.items() if isinstance(value, dict) else [(name, value)]
    return [(key, escape(each)) for key, item in named for each in _listed(item)]


def _as_document(value: object, encoding: Encoding) -> object:
    if "media_type" not in encoding:
        return value
    return as_json(value) if is_json(encoding["media_type"]) else as_text(value)


def _listed(value: object) -> list[str]:
    return [as_text(item) for item in (value if isinstance(value, list) else [value]) if item is not None]


def _flat(value: object) -> list[str]:
    if isinstance(value, dict):
        return [each for key, item in value.items() if item is not None for each in (key, as_text(item))]
    return _listed(value)


def _deep(name: str, value: object) -> Iterator[tuple[str, str]]:
    """Goes on below the one level that OpenAPI defines, as Stripe's and PHP's servers read it: `items[0][price]`."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _deep(f"{name}[{key}]", item)
    elif value is not None:
        yield name, as_text(value)
