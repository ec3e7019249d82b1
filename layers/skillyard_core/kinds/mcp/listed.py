"""Repairs or drops the optional parts of what a server lists, since a client refuses a whole list for one bad part.

Each function adds what it dropped to `faults`, from which the server's notes are made.
"""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from skillyard_core.kinds.upstream.inputs import fault_in
from skillyard_core.skills.dialect import rewritten
from skillyard_core.skills.inputs import Schema

Definition = dict[str, Any]
_Checks = Mapping[str, Callable[[Any], bool]]

_HINTS = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")
_SPELLED = {"true": True, "false": False}
_MOST_DEFINITIONS = 100  # the TypeScript client compiles a chain of them on its stack


def annotations_of(tool: Definition, faults: list[str]) -> Definition:
    """Gives a tool's hints, each of its own type. One that spells a boolean is taken for it."""
    listed = _checked(tool, {"annotations": _is_object}, faults).get("annotations", {})
    hints = {key: _SPELLED.get(str(listed[key]).lower(), listed[key]) for key in _HINTS if key in listed}
    checks = {"title": _is_text, **dict.fromkeys(_HINTS, lambda value: isinstance(value, bool))}
    return _checked(listed | hints, checks, faults)


def output_schema_of(tool: Definition, faults: list[str]) -> Schema | None:
    """Gives a tool's output schema in a form that every client can compile, or else None."""
    listed = _checked(tool, {"outputSchema": _is_object}, faults).get("outputSchema")
    if listed is None:
        return None
    if (fault := fault_in(listed)) is None:
        schema = rewritten(listed, output=True)
        if len(schema.get("$defs", ())) <= _MOST_DEFINITIONS:
            return schema
        fault = f"refers to more than {_MOST_DEFINITIONS} definitions."
    faults.append(f"its outputSchema was dropped: it {fault}")
    return None


def resource_of(listed: Definition, faults: list[str]) -> Definition:
    """Gives a resource or a template without the fields that are not of their type."""
    checks = {
        **dict.fromkeys(("title", "description", "mimeType"), _is_text),
        **dict.fromkeys(("annotations", "_meta"), _is_object),
        "size": lambda size: type(size) is int,
        "icons": lambda icons: isinstance(icons, list) and all(map(_is_icon, icons)),
    }
    resource = _checked(listed, checks, faults)
    if "annotations" in resource:
        hints = {
            "audience": lambda roles: isinstance(roles, list) and all(role in ("user", "assistant") for role in roles),
            "priority": lambda priority: type(priority) in (int, float) and 0 <= priority <= 1,
            "lastModified": _is_moment,
        }
        resource["annotations"] = _checked(resource["annotations"], hints, faults)
    return resource


def _checked(listed: Definition, checks: _Checks, faults: list[str]) -> Definition:
    """Drops each field that fails its check. A null only stands for an absent one, and so is no fault."""
    bad = [key for key, check in checks.items() if key in listed and not check(listed[key])]
    faults += [f"its {key} was dropped, since MCP does not allow that value." for key in bad if listed[key] is not None]
    return {key: value for key, value in listed.items() if key not in bad}


def _is_text(value: object) -> bool:
    return isinstance(value, str)


def _is_object(value: object) -> bool:
    return isinstance(value, dict)


def _is_icon(icon: Any) -> bool:
    if not (_is_object(icon) and _is_text(icon.get("src")) and _is_text(icon.get("mimeType", ""))):
        return False
    sizes = icon.get("sizes", [])
    return isinstance(sizes, list) and all(map(_is_text, sizes)) and icon.get("theme", "dark") in ("light", "dark")


def _is_moment(value: Any) -> bool:
    """Whether it is a timestamp with seconds and an offset, which is all that the TypeScript client takes."""
    try:
        moment = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return False
    spelled = moment.replace(microsecond=0).isoformat()
    return bool(moment.tzinfo and value.startswith(spelled[:19]) and value.endswith(("Z", spelled[19:])))
