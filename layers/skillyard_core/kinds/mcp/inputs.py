"""An upstream tool's input schema: made safe to check against, and with the fixed inputs out of callers' reach."""

import json
from collections.abc import Collection
from typing import Any

import jsonschema_rs

from skillyard_core.errors import FieldError
from skillyard_core.kinds.mcp.wire import Binding
from skillyard_core.skills.inputs import Schema, compile_upstream, input_errors, refuse, validator_of
from skillyard_core.skills.model import Skill
from skillyard_core.spelling import shorten, suggestion

_BRANCHES = ("allOf", "anyOf", "oneOf")
# With any of these, `properties` need not name every input.
_OPENINGS = ("additionalProperties", "unevaluatedProperties", "patternProperties", "dependentSchemas", "dependencies")
_INDIRECTIONS = (*_BRANCHES, "$ref", "$dynamicRef", "if")


def checked_schema(listed: object) -> Schema:
    """Raises ValueError for a schema that no call could be checked against. No `$ref` is fetched."""
    if not isinstance(listed, dict) or listed.get("type", "object") != "object":
        raise ValueError("its inputSchema does not describe an object.")
    # Model APIs refuse a whole list of tools if one of them lacks these.
    schema = {"type": "object", **listed, "properties": listed.get("properties") or {}}
    try:
        compile_upstream(schema)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"its inputSchema is invalid, or refers to a schema elsewhere. {cause}") from None
    return schema


def without_fixed(schema: Any, fixed: Collection[str]) -> Any:
    if not isinstance(schema, dict) or not fixed:
        return schema
    kept = dict(schema)
    if "properties" in schema:
        kept["properties"] = {name: part for name, part in schema["properties"].items() if name not in fixed}
    if "required" in schema:
        kept["required"] = [name for name in schema["required"] if name not in fixed]
    return kept | {key: [without_fixed(part, fixed) for part in schema[key]] for key in _BRANCHES if key in schema}


def bind_inputs(binding: Binding, listed: Schema, fixed: Collection[str]) -> None:
    """Every tool gets the fixed inputs, except one whose schema says that it would refuse them."""
    properties = listed["properties"]
    refuses_others = listed.get("additionalProperties") is False
    binding["fixed"] = {
        name: _is_text(properties.get(name)) for name in fixed if name in properties or not refuses_others
    }
    if properties and not any(key in listed for key in (*_OPENINGS, *_INDIRECTIONS)):
        binding["known_inputs"] = [*properties, *listed.get("required", ())]
    binding["mirrored"] = '"x-mcp-header"' in json.dumps(listed)


def accept_upstream(skill: Skill, given: dict[str, Any]) -> dict[str, Any]:
    """Validates an input. A null may mean something upstream, so it counts as absent only where it is refused."""
    refuse(_unknown_inputs(skill, given))
    validator = validator_of(skill, compile_upstream)
    if validator.is_valid(given):
        return dict(given)
    # Without arrays and objects, whose errors can take the library exponential time to list.
    flat = {key: value for key, value in given.items() if not isinstance(value, dict | list)}
    errors = validator.iter_errors(flat) if None in flat.values() else ()
    refused = {error.instance_path[0] for error in errors if error.instance_path}
    refused -= set(skill.input_schema.get("required", ()))
    values = {key: value for key, value in given.items() if value is not None or key not in refused}
    refuse(input_errors(skill, values, compile_upstream))
    return values


def _unknown_inputs(skill: Skill, given: dict[str, Any]) -> list[FieldError]:
    """Most schemas let any key pass, and then a mistyped `dry_run` would be dropped in silence.

    A fixed input is unknown in any case, since some servers' JSON decoders ignore case.
    """
    declared, known = skill.input_schema.get("properties", {}), skill.content.get("known_inputs")
    fixed = {name.casefold() for name in skill.content.get("fixed", ())}
    others = (key for key in given if key not in declared)
    unknown = [key for key in others if key.casefold() in fixed or (known is not None and key not in known)]
    return [FieldError(shorten(key), f"is not a known input; {suggestion(key, declared)}") for key in unknown[:20]]


def _is_text(described: object) -> bool:
    """Whether a value from the vault goes in as it is. If not, it spells a number, a boolean or other JSON."""
    if not isinstance(described, dict):
        return True
    options = [part for key in _BRANCHES for part in described.get(key, ())]
    if options and "type" not in described:
        return any(map(_is_text, options))
    return "string" in described.get("type", "string")
