"""Rewrites a JSON Schema of any draft in the part of 2020-12 that model APIs and MCP clients all take.

They refuse a whole list of tools for one schema. What cannot be kept is left out, so the result may allow more than
the original, and never less. It is for showing: calls are checked against the original.
"""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from skillyard._wire import FILE_KEYWORD

Schema = dict[str, Any]

DIALECT = "https://json-schema.org/draft/2020-12/schema"
DEFINITIONS = "#/$defs/"

_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_NOTES: dict[str, type] = {
    **dict.fromkeys(("title", "description", "$comment", "format", "contentEncoding", "contentMediaType"), str),
    **dict.fromkeys(("deprecated", "readOnly", "writeOnly"), bool),
    "examples": list,
    "default": object,
}
_ONE_SCHEMA = ("not", "if", "then", "else", "contains", "propertyNames")
_OTHER_PROPERTIES = ("additionalProperties", "unevaluatedProperties")
_BRANCHES = ("allOf", "anyOf", "oneOf")
# Rules that clients read differently, or not at all.
_UNPORTABLE = ("$dynamicRef", "$recursiveRef", "unevaluatedItems", "minContains", "maxContains", "dependencies")
# Each of these refuses more once a schema that it depends on allows more.
_INVERTING = ("not", "if", "then", "else", "unevaluatedProperties")

_MOST_HOPS = 16

_ESCAPE = r"\\[dDwWsStnrfv^$\\.*+?()\[\]{}|/]|\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}"
# What JavaScript, Python and RE2 all read: no lookaround, flags, back references or \p.
_PORTABLE_PATTERN = re.compile(
    rf"(?:{_ESCAPE}|\\[bB]|\[\^?(?:(?!--|&&|~~|\|\|)(?:{_ESCAPE}|\\-|[^\\\[\]]))++\]|\(\?:|\((?!\?)"
    r"|(?:[*+?]|\{\d{1,4}(?:,\d{0,4})?\})\??(?!\+)|[^\\\[\]{}(*+?])*+"
)
_ANCHOR = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def rewritten(schema: Schema, *, output: bool = False) -> Schema:
    """Gives the schema in the one dialect. An `output` schema honours `nullable`, since clients hold results to it."""
    exact = _Rewriter(schema, output=output, loose=False)
    written = exact.document()
    return _Rewriter(schema, output=output, loose=True).document() if exact.lost else written


def with_sentence(schema: Schema, sentence: str) -> Schema:
    """Adds to a schema's description, which is where a model reads a rule that has no keyword left."""
    return schema | {"description": f"{schema.get('description', '')} {sentence}".lstrip()}


class _Rewriter:
    """Copies one document. Every `$ref` of the copy names an entry of its own `$defs`, so parts can then be moved."""

    def __init__(self, root: Schema, *, output: bool, loose: bool) -> None:
        self._root, self._output, self._loose = root, output, loose
        self._old_draft = "draft-0" in str(root.get("$schema"))
        self._names: dict[int, str] = {}  # in `$defs`, by the id of the original
        self._taken: set[str] = set()
        self._waiting: list[tuple[str, object]] = []
        self._anchors: dict[str, Schema] = {}
        self._headers: set[str] = set()
        self._nested_ids = False
        self.lost = False  # whether a rule was left out
        for part in _objects_in(root):
            self._nested_ids |= part is not root and isinstance(part.get("$id"), str) and part["$id"][:1] != "#"
            if isinstance(anchor := part.get("$anchor"), str):
                self._anchors.setdefault(anchor, part)

    def document(self) -> Schema:
        written = self._schema(self._root, on_path=True)
        definitions = {}
        for name, original in self._waiting:  # which grows meanwhile
            definitions[name] = self._schema(original)
            anchor = original.get("$anchor") if isinstance(original, dict) else None
            if isinstance(anchor, str) and self._anchors[anchor] is original and _ANCHOR.fullmatch(anchor):
                definitions[name]["$anchor"] = anchor
        named = {"$schema": DIALECT} if self._root.get("$schema") == DIALECT else {}
        return named | written | ({"$defs": definitions} if definitions else {})

    def _schema(self, given: object, *, on_path: bool = False) -> Schema:
        """Copies one schema. It is `on_path` if only `properties` lead to it, which a header's argument must be."""
        if not isinstance(given, dict):
            self.lost |= not isinstance(given, bool)
            return {"not": {}} if given is False else {}
        if self._old_draft and "$ref" in given:  # what stood beside it had no effect
            given = {key: value for key, value in given.items() if key == "$ref" or key in _NOTES}
        written: Schema = {}
        for key, value in _in_new_words(given).items():
            if not (self._loose and key in _INVERTING):
                written |= self._keyword(key, value, on_path)
        if isinstance(given.get("pattern"), str) and "pattern" not in written:
            written = with_sentence(written, f"Matches the regular expression {given['pattern']}")
        if given.get(FILE_KEYWORD) is True:
            written = with_sentence(written, "The `url` of a file that a skill returned, or that was uploaded.")
        if written.get("patternProperties", {}).keys() != _mapping(given.get("patternProperties")).keys():
            self.lost = True
            written.pop("additionalProperties", None)
        if self._loose and "oneOf" in written:
            written.setdefault("anyOf", written.pop("oneOf"))
        if on_path and given is not self._root:
            written |= self._header(given.get("x-mcp-header"), written.get("type"))
        return self._completed(written, nullable=given.get("nullable") is True)

    def _keyword(self, key: str, value: Any, on_path: bool) -> Schema:
        """Copies one keyword. One that 2020-12 lacks is left out: to some client, it may mean something else."""
        if key in _NOTES:
            return {key: value} if isinstance(value, _NOTES[key]) else {}
        if key in _ONE_SCHEMA or key == "items":
            return {key: self._schema(value)}
        if key in _OTHER_PROPERTIES:
            return {key: value if isinstance(value, bool) else self._schema(value)}
        if key in (*_BRANCHES, "prefixItems") and isinstance(value, list) and value:
            return {key: [self._schema(part) for part in value]}
        if key in ("properties", "dependentSchemas", "patternProperties") and isinstance(value, dict):
            names = filter(_is_portable, value) if key == "patternProperties" else value
            return {key: {name: self._schema(value[name], on_path=on_path and key == "properties") for name in names}}
        if key == "$ref" and (name := self._definition(value)):
            return {key: DEFINITIONS + name}
        fits = _is_well_formed(key, value)
        self.lost |= fits is False or key in (*_UNPORTABLE, "$ref")
        return {key: value} if fits else {}

    def _completed(self, written: Schema, *, nullable: bool) -> Schema:
        """Adds what model APIs insist on: `items` for an array, and a property for each name that is required."""
        types = written.get("type", [])
        types = [types] if isinstance(types, str) else types
        if "prefixItems" in written and written.get("items"):  # older validators would hold the first items to it too
            self.lost = True
            if written.pop("items") == {"not": {}}:
                written.setdefault("maxItems", len(written["prefixItems"]))
        if self._output:
            widened = nullable and types and "null" not in types
            return written | {"type": [*types, "null"]} if widened else written
        if "array" in types:
            written.setdefault("items", {})
        declared = written.get("properties", {})
        if "object" in types and (missing := [name for name in written.get("required", ()) if name not in declared]):
            self.lost |= any(key in written for key in _OTHER_PROPERTIES)
            written["properties"] = declared | {name: {} for name in missing}
        return written

    def _header(self, name: object, kind: object) -> Schema:
        """Keeps an `x-mcp-header` only if it is valid, since clients must drop a tool for one that is not."""
        if not (isinstance(name, str) and _HEADER.fullmatch(name) and kind in ("string", "integer", "boolean")):
            return {}
        fresh = name.lower() not in self._headers
        self._headers.add(name.lower())
        return {"x-mcp-header": name} if fresh else {}

    def _definition(self, reference: object) -> str | None:
        """Names the entry of `$defs` that will hold what a reference points to, if it can be followed."""
        target = end = self._target(reference)
        for _ in range(_MOST_HOPS):
            if not (isinstance(end, dict) and "$ref" in end):
                break
            end = self._target(end["$ref"])
        else:  # references alone, in a circle, overflow a client's stack
            return None
        if target is None:
            return None
        if id(target) not in self._names:
            name = stem = re.sub(r"[^\w.-]", "_", str(reference).rpartition("/")[2].lstrip("#"), flags=re.A) or "root"
            while name in self._taken:
                name = stem = f"{stem}_{len(self._taken)}"
            self._names[id(target)] = name
            self._taken.add(name)
            self._waiting.append((name, target))
        return self._names[id(target)]

    def _target(self, reference: object) -> object:
        if not isinstance(reference, str) or self._nested_ids:  # under another `$id`, it would point elsewhere
            return None
        document, _, fragment = reference.partition("#")
        if document not in ("", self._root.get("$id")):
            return None
        if fragment and not fragment.startswith("/"):
            return self._anchors.get(fragment)
        target: Any = self._root
        try:
            for step in unquote(fragment).split("/")[1:]:
                target = target[int(step) if isinstance(target, list) else step.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            return None
        return target if isinstance(target, dict | bool) else None


def _in_new_words(given: Schema) -> Schema:
    """Spells the keywords of older drafts, and OpenAPI's `example`, as 2020-12 does."""
    schema = dict(given)
    if isinstance(schema.get("items"), list):
        schema["prefixItems"] = schema.pop("items")
        if "additionalItems" in schema:
            schema["items"] = schema["additionalItems"]
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
    if "example" in schema:
        schema.setdefault("examples", [schema["example"]])
    return schema


def _is_well_formed(key: str, value: Any) -> bool | None:
    """Judges the value of a keyword that holds no schema. It is None for any other keyword."""
    if key in _COUNTS:
        return type(value) is int and value >= 0
    if key in (*_BOUNDS, "multipleOf"):
        return type(value) in (int, float) and (key != "multipleOf" or value > 0)
    match key:
        case "type":
            return value in _TYPES or (_is_names(value) and bool(value) and set(value) <= set(_TYPES))
        case "required":
            return _is_names(value)
        case "dependentRequired":
            return isinstance(value, dict) and all(map(_is_names, value.values()))
        case "enum":
            return isinstance(value, list) and bool(value)
        case "pattern":
            return isinstance(value, str) and _is_portable(value)
        case "uniqueItems":
            return isinstance(value, bool)
    return True if key == "const" else None


def _is_names(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value) and len(set(value)) == len(value)


def _is_portable(pattern: str) -> bool:
    try:
        return bool(_PORTABLE_PATTERN.fullmatch(pattern) and re.compile(pattern))
    except (re.error, RecursionError):
        return False


def _mapping(value: object) -> Schema:
    return value if isinstance(value, dict) else {}


def _objects_in(value: object) -> Iterator[Schema]:
    waiting = [value]
    for each in waiting:
        if isinstance(each, dict):
            yield each
            waiting += each.values()
        elif isinstance(each, list):
            waiting += each
