"""Turns a typed function's signature into JSON Schemas that a model, a rule and a form can each read."""

import math
from decimal import Decimal
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode

from skillyard._typed import DefinitionError

Schema = dict[str, Any]

_DEFINITIONS = "#/$defs/"
_MOST_PARTS = 20_000
_ONE = ("items", "additionalProperties", "propertyNames", "contains", "not", "contentSchema")
_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
_MAPS = ("properties", "patternProperties")
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
_TIME = r"\d\d:\d\d(:\d\d(\.\d+)?)?"


class _Generator(GenerateJsonSchema):
    """Differs from pydantic's where the router would refuse what the type takes, or pass what a rule cannot read."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def decimal_schema(self, schema: Any) -> Schema:
        """A number alone, where pydantic also offers text, which neither a bound nor a rule can compare."""
        if self.mode == "serialization":
            return {"type": "string"}
        return {"type": "number"} | {word: float(schema[key]) for key, word in _BOUNDS.items() if key in schema}

    def encode_default(self, dft: Any) -> Any:
        return float(dft) if isinstance(dft, Decimal) and self.mode == "validation" else super().encode_default(dft)

    def default_schema(self, schema: Any) -> Schema:
        found = super().default_schema(schema)
        if self.mode == "serialization" and found.get("default", ...) is None and isinstance(found.get("type"), str):
            return found | {"type": list(dict.fromkeys([found["type"], "null"]))}  # as in `note: str = None`
        if (factory := schema.get("default_factory")) in (list, dict, set, tuple):
            return found | {"default": {} if factory is dict else []}
        # Where the factory is the field's own model, the router goes on to fill in the defaults of that one's fields.
        inner = schema["schema"]
        own = inner.get("cls") is factory or inner.get("schema_ref", "").endswith(f":{id(factory)}")
        return found | {"default": {}} if factory and own and "$ref" in found and self.mode == "validation" else found

    def time_schema(self, schema: Any) -> Schema:
        """The format `time` would demand an offset."""
        return {"type": "string", "pattern": rf"^{_TIME}(Z|[+-]\d\d:?\d\d)?$"}

    def datetime_schema(self, schema: Any) -> Schema:
        """The router puts whatever has the format `date-time` in UTC, which a naive one must not be."""
        if schema.get("tz_constraint") == "naive":
            return {"type": "string", "pattern": rf"^\d{{4}}-\d\d-\d\d[T ]{_TIME}$"}
        return {"type": "string"} if self.mode == "serialization" else super().datetime_schema(schema)

    def model_field_schema(self, schema: Any) -> Schema:
        """A field that is read from a path would be offered under a name that pydantic then ignores."""
        alias = schema.get("validation_alias")
        if isinstance(alias, list) and self.mode == "validation":
            paths = alias if isinstance(alias[0], list) else [alias]
            if all(len(path) > 1 for path in paths):
                raise DefinitionError(f"the AliasPath {paths[0]} has no JSON Schema; use a nested model")
        return super().model_field_schema(schema)

    def model_schema(self, schema: Any) -> Schema:
        return self._closed(super().model_schema(schema))

    def dataclass_schema(self, schema: Any) -> Schema:
        return self._closed(super().dataclass_schema(schema))

    def typed_dict_schema(self, schema: Any) -> Schema:
        return self._closed(super().typed_dict_schema(schema))

    def _closed(self, schema: Schema) -> Schema:
        """Refuses a key that pydantic would ignore, or read as a field's other name behind a rule's back."""
        if "properties" in schema and self.mode == "validation":
            schema.setdefault("additionalProperties", False)
        return schema


def inputs_of(adapter: TypeAdapter[Any]) -> dict[str, Schema]:
    """Gives the inputs as a manifest lists them: each with a schema of its own, and `?` after an optional name."""
    root, definitions = _generated(adapter, "validation")
    root = definitions[root["$ref"].removeprefix(_DEFINITIONS)] if "$ref" in root else root
    inputs = {}
    for name, part in root.get("properties", {}).items():
        schema, optional = _Inliner(definitions).whole(part), name not in root.get("required", ())
        inputs[f"{name}?" if optional else name] = _without_null(schema) if optional else schema
    return inputs


def output_of(adapter: TypeAdapter[Any]) -> Schema:
    root, definitions = _generated(adapter, "serialization")
    return _Inliner(definitions).whole(root)


def _generated(adapter: TypeAdapter[Any], mode: JsonSchemaMode) -> tuple[Schema, dict[str, Schema]]:
    root = adapter.json_schema(mode=mode, schema_generator=_Generator)
    return root, root.pop("$defs", {})


def _without_null(schema: Schema) -> Schema:
    """For an optional input, null means that it was left out, so its schema need not offer it."""
    others = [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]
    rest = {key: value for key, value in schema.items() if key != "anyOf"}
    return others[0] | rest if len(others) == 1 else schema


class _Inliner:
    """Writes out what a schema refers to. Only a model that contains itself stays a reference."""

    def __init__(self, definitions: dict[str, Schema]) -> None:
        self._definitions = definitions
        self._kept: list[str] = []
        self._parts = 0

    def whole(self, schema: Schema) -> Schema:
        written = self._part(schema, ())
        kept = {name: self._part(self._definitions[name], (name,)) for name in self._kept}  # the list grows meanwhile
        return written | {"$defs": kept} if kept else written

    def _part(self, schema: Schema, within: tuple[str, ...]) -> Schema:
        self._parts += 1
        if self._parts > _MOST_PARTS:
            raise DefinitionError(f"its schema has more than {_MOST_PARTS:,} parts, which no model can read")
        # A bound that follows a validator keeps pydantic's name for it.
        part = {_BOUNDS.get(key, key): self._value(key, value, within) for key, value in schema.items()}
        if tag := part.pop("discriminator", {}).get("propertyName"):  # it has to be sent, even if it has a default
            for branch in part.get("oneOf", ()):
                branch["required"] = list(dict.fromkeys([tag, *branch.get("required", ())]))
        if (name := part.get("$ref", "").removeprefix(_DEFINITIONS)) in within:
            self._kept += [name] * (name not in self._kept)
        elif name:
            del part["$ref"]
            part = self._part(self._definitions[name], (*within, name)) | part
        # JSON has no infinity, and the default of a `SecretStr` is given as asterisks.
        unusable = part.get("default") in (None, math.inf, -math.inf)
        unusable |= any(each.get("writeOnly") for each in (part, *part.get("anyOf", ())))
        return {key: value for key, value in part.items() if key != "title" and not (key == "default" and unusable)}

    def _value(self, key: str, value: Any, within: tuple[str, ...]) -> Any:
        if key in _ONE and isinstance(value, dict):
            return self._part(value, within)
        if key in _LISTS:
            return [self._part(each, within) for each in value]
        return {name: self._part(each, within) for name, each in value.items()} if key in _MAPS else value
