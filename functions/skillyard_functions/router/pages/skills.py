"""Pages for the catalog, and for one skill with its versions and a form to try it."""

import secrets
from dataclasses import dataclass
from typing import Any, Literal

from skillyard_core.errors import FieldError, InvalidInput
from skillyard_core.ids import digest_of
from skillyard_core.skills.inputs import Schema
from skillyard_core.skills.model import Kind
from skillyard_functions.router.http import Reply, Routes
from skillyard_functions.router.pages.formatting import as_json
from skillyard_functions.router.pages.rendering import redirect
from skillyard_functions.router.pages.requests import PageRequest
from skillyard_functions.router.pages.runs import run_page

routes = Routes()

WHOLE = "input"
_MOST_FIELDS = 100

Control = Literal["text", "choice", "number", "json"]


@dataclass(frozen=True)
class Field:
    """One property of a skill's input schema, as a control of its form."""

    key: str
    control: Control
    optional: bool
    hint: str
    choices: list[tuple[str, str]]  # each value as JSON, and its label

    @property
    def name(self) -> str:
        return f"{WHOLE}.{self.key}"


@routes.add("GET", "/console/skills")
def list_skills(request: PageRequest) -> Reply:
    request.principal.require_admin()
    query, kind = request.asked("q") or "", request.asked("kind")
    page = request.platform.catalog.page(request.principal, request.paging, query=query, kind=kind)
    return request.show_list("console/skills.html", page)


@routes.add("GET", "/console/skills/{name}")
def show_skill(request: PageRequest, name: str) -> Reply:
    request.principal.require_admin()
    catalog = request.platform.catalog
    entry = catalog.get(request.principal, name)
    fields = _fields_of(entry.skill.input_schema)
    return request.show_list(
        "console/skill.html",
        catalog.versions(request.principal, name, request.paging),
        entry=entry,
        fields=fields,
        as_json=fields is None or request.asked("as") == "json" or WHOLE in request.form.typed,
        attempt=secrets.token_hex(8),
    )


@routes.add("POST", "/console/skills/{name}")
def call_skill(request: PageRequest, name: str) -> Reply:
    """Calls the skill through an agent's gate, like any other call."""
    request.principal.require_admin()
    form, skill = request.form, request.platform.catalog.get(request.principal, name).skill
    credential = request.credential_for(form.word("agent"))
    with form.attempt():
        given = _read_input(request, skill.input_schema)
        once = digest_of([form.get("attempt"), given])  # so that a double click is one call
        try:
            run = request.platform.pipeline.call(credential, name, given, idempotency_key=once)
        except InvalidInput as refusal:
            faults = [FieldError(f"{WHOLE}.{fault.field}", fault.message) for fault in refusal.errors]
            raise InvalidInput(faults) from None
        if run.kind is Kind.BUILTIN and run.finished:
            # What a built-in reads is not kept, so this is the one chance to show it.
            return run_page(request, run)
        return redirect(f"/console/runs/{run.id}")
    return show_skill(request, name)


@routes.add("POST", "/console/skills/{name}/enable")
def enable_skill(request: PageRequest, name: str) -> Reply:
    return _switch(request, name, enabled=True)


@routes.add("POST", "/console/skills/{name}/disable")
def disable_skill(request: PageRequest, name: str) -> Reply:
    return _switch(request, name, enabled=False)


def _switch(request: PageRequest, name: str, *, enabled: bool) -> Reply:
    with request.form.attempt():
        entry = request.platform.catalog.switch(request.principal, name, enabled=enabled)
        return redirect(f"/console/skills/{entry.skill.name}")
    return show_skill(request, name)


def _fields_of(schema: Schema) -> list[Field] | None:
    """Turns an input schema into a form's fields. It is None where only JSON can say what the schema may want."""
    properties, required = schema.get("properties", {}), schema.get("required", ())
    if len(properties) > _MOST_FIELDS or (not properties and schema.get("additionalProperties") is not False):
        return None
    return [_field(key, part, optional=key not in required) for key, part in properties.items()]


def _read_input(request: PageRequest, schema: Schema) -> object:
    """Turns the form into an input, without its empty fields. Whether that is valid is the gate's to say."""
    form = request.form
    if WHOLE in form.typed:
        return request.json_field(WHOLE) if form.word(WHOLE) else {}
    given: dict[str, object] = {}
    faults: list[FieldError] = []
    for field in _fields_of(schema) or ():
        try:
            if form.word(field.name):
                given[field.key] = form.get(field.name) if field.control == "text" else request.json_field(field.name)
        except InvalidInput as refusal:
            number = [FieldError(field.name, "must be a number, such as 12 or 0.5")]
            faults += number if field.control == "number" else refusal.errors
    if faults:
        raise InvalidInput(faults)
    return given


def _field(key: str, described: object, *, optional: bool) -> Field:
    schema: Schema = described if isinstance(described, dict) else {}
    plain = _without_null(schema)
    kind = plain.get("type")
    options = plain.get("enum") or ([True, False] if kind == "boolean" else [])
    controls: dict[str, Control] = {"string": "text", "number": "number", "integer": "number"}
    control = "choice" if options else controls.get(str(kind), "json")
    hints = [
        schema.get("description"),
        f"{'A list, as' if kind == 'array' else 'As'} JSON" if control == "json" else None,
        "Such as 2030-03-01T09:30:00Z" if plain.get("format") == "date-time" else None,
        f"Default: {as_json(schema['default'])}" if schema.get("default") is not None else None,
    ]
    choices = [(as_json(option), option if isinstance(option, str) else as_json(option)) for option in options]
    return Field(key, control, optional, " · ".join(str(hint) for hint in hints if hint), choices)


def _without_null(schema: Schema) -> Schema:
    """Unwraps a choice between one type and null, which is how servers say that a field is optional."""
    kinds: Any = schema.get("type")
    others = [{**schema, "type": kind} for kind in kinds] if isinstance(kinds, list) else schema.get("anyOf", ())
    real = [other for other in others if isinstance(other, dict) and other.get("type") != "null"]
    return real[0] if len(real) == 1 else schema
