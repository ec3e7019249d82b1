"""Reads the arrays and objects that a model has sent as strings of JSON, wherever the schema cannot mean a string."""

from collections.abc import Iterable
from typing import Any

from skillyard_core import limits
from skillyard_core.skills.inputs import Path, Schema, applicable, field_at, of_item, of_property, read_json, referred


class Unquoting:
    """`faults` says, by field, why a string that should have held JSON was left as it came."""

    def __init__(self, root: Schema) -> None:
        self._root = root
        self._takes_text: dict[int, bool] = {}
        self.faults: dict[str, str] = {}

    def input(self, given: dict[str, Any]) -> dict[str, Any]:
        unquoted: dict[str, Any] = self._value(given, [self._root], ())
        return unquoted

    def _value(self, value: Any, described_by: Iterable[object], path: Path) -> Any:
        quoted = isinstance(value, str) and value.lstrip().startswith(("[", "{"))
        if not (quoted or isinstance(value, dict | list)) or len(path) > limits.JSON_DEPTH:
            return value
        schemas = [schema for schema in described_by if isinstance(schema, dict)]
        if not schemas or (quoted and any(map(self._may_be_text, schemas))):
            return value
        found = applicable(schemas, self._root)
        if quoted:
            try:
                value = read_json(value, depth=len(path))
            except ValueError as error:
                self.faults[field_at(path)] = f"cannot be a string, and cannot be read as JSON: {error}"
                return value
        if isinstance(value, list):
            return [
                self._value(item, (of_item(each, index) for each in found), (*path, index))
                for index, item in enumerate(value)
            ]
        return {
            key: self._value(item, (part for each in found for part in of_property(each, key)), (*path, key))
            for key, item in value.items()
        }

    def _may_be_text(self, schema: object) -> bool:
        """False only where the schema rules out every string."""
        if not isinstance(schema, dict):
            return schema is not False
        if id(schema) not in self._takes_text:
            self._takes_text[id(schema)] = True  # for a reference that leads back here
            values = [schema["const"]] if "const" in schema else schema.get("enum", [""])
            demanded = [referred(schema.get("$ref", ""), self._root), *schema.get("allOf", ())]
            self._takes_text[id(schema)] = (
                "string" in schema.get("type", "string")
                and any(isinstance(value, str) for value in values)
                and all(map(self._may_be_text, demanded))
                and all(any(map(self._may_be_text, schema[key])) for key in ("anyOf", "oneOf") if key in schema)
            )
        return self._takes_text[id(schema)]
