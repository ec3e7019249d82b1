"""Fills in the defaults of a typed skill's nested models, so that rules and approvers see what its function gets."""

from typing import Any

from skillyard_core.skills.inputs import Schema, of_item, of_property, referred, with_defaults


def with_inner_defaults(value: Any, schema: object, root: Schema) -> Any:
    """Leaves alone a value that may be one of several models, since only pydantic knows which it would choose."""
    if not isinstance(value, dict | list) or not isinstance(schema, dict):
        return value
    if "$ref" in schema:
        return with_inner_defaults(value, referred(schema["$ref"], root), root)
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        possible = [each for each in branches if _may_be(value, referred(each.get("$ref", ""), root) or each)]
        return with_inner_defaults(value, possible[0], root) if len(possible) == 1 else value
    if isinstance(value, list):
        return [with_inner_defaults(item, of_item(schema, index), root) for index, item in enumerate(value)]
    filled = with_defaults(schema, value)
    return {key: with_inner_defaults(item, of_property(schema, key)[0], root) for key, item in filled.items()}


def _may_be(value: dict[str, Any] | list[Any], schema: Any) -> bool:
    """Tells a union's members apart by their type, the names of their fields, and their tags."""
    kind = "object" if isinstance(value, dict) else "array"
    if schema.get("type", kind) != kind:
        return False
    if not isinstance(value, dict):
        return True
    fields = schema.get("properties", {})
    known = schema.get("additionalProperties") is not False or value.keys() <= fields.keys()
    tagged = all(part.get("const", value[name]) == value[name] for name, part in fields.items() if name in value)
    return known and tagged and all(name in value for name in schema.get("required", ()))
