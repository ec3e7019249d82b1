"""The Lambda handler that runs `config/policies.py`, with a role of its own. Internal.

A request is `{"hook", "method"?, "arguments"}`. A reply is `{"value"}`, `{"conflict": true}` or `{"error"}`.
"""

import importlib
import json
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import asdict, is_dataclass
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from skillyard import _wire
from skillyard._execution import _wait_for
from skillyard._log import Logger, write_line
from skillyard._redaction import Redactor
from skillyard._secrets import Vault
from skillyard.policies import _secrets
from skillyard.policies._model import Change, ChangeEvent, Content, Principal, Response
from skillyard.policies._repository import SkillConflictError, SkillRepository

ARGUMENTS = {
    "scopes": Principal,
    "approval_request": Change,
    "approval_response": Response,
    "validate": Content,
    "on_change": ChangeEvent,
}


class Host:
    def __init__(self, load: Callable[[], Any], secrets: Iterable[str], fetch: Callable[[str], str]) -> None:
        self._load = load
        self._declared = set(secrets)
        self._fetch = fetch
        self._redactor = Redactor()

    def answer(self, request: Mapping[str, Any]) -> dict[str, Any]:
        _secrets.source.read = self._secret
        try:
            return {"value": json.loads(json.dumps(self._call(request), default=_plain))}
        except SkillConflictError:
            return {"conflict": True}
        except Exception as error:
            log = Logger(write_line, self._redactor, skill="policies", run_id="")
            log.exception("The policy %s raised %s", request["hook"], type(error).__name__)
            return {"error": type(error).__name__}  # its message may quote anything, so it goes to the log alone

    def _call(self, request: Mapping[str, Any]) -> object:
        hook, arguments = request["hook"], request["arguments"]
        if hook != "repository":
            value = _settled(getattr(self._load(), hook)(_built(ARGUMENTS[hook], arguments)))
            return None if hook == "on_change" else value
        kinds = get_type_hints(getattr(SkillRepository, request["method"]))
        built = {name: _built(kind, arguments[name]) for name, kind in kinds.items() if name in arguments}
        keywords = {name: built.pop(name) for name in ("expected_revision",) if name in built}
        value = _settled(getattr(self._repository, request["method"])(*built.values(), **keywords))
        return None if keywords else value

    @cached_property
    def _repository(self) -> object:
        given = self._load().repository
        return _settled(given()) if callable(given) else given

    def _secret(self, key: str) -> str:
        if key.lower() not in self._declared:
            raise LookupError(f"The secret '{key}' is not declared. List it under custom_skills.policies.secrets.")
        value = self._fetch(key.lower())
        self._redactor.add(value)
        return value


def handle(event: Mapping[str, Any], context: object) -> dict[str, Any]:
    return _host().answer(event)


@cache
def _host() -> Host:
    bundle = json.loads(Path(os.environ["LAMBDA_TASK_ROOT"], _wire.BUNDLE_FILE).read_bytes())
    vault = Vault(os.environ[_wire.SECRET_PREFIX_VARIABLE])
    return Host(lambda: importlib.import_module("policies"), bundle["secrets"], vault.get)


def _settled(value: object) -> object:
    return _wait_for(value) if isinstance(value, Awaitable) else value


def _plain(value: object) -> object:
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise TypeError(f"A policy cannot answer with {type(value).__name__}.")


def _built(kind: Any, value: Any) -> Any:
    """Makes the annotated type of JSON, without the fields that a later release has added.

    Pydantic would do it, but its version here is the project's to choose.
    """
    if value is None:
        return None
    if get_origin(kind) is UnionType:
        return _built(next(part for part in get_args(kind) if part is not NoneType), value)
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{name: _built(part, value[name]) for name, part in get_type_hints(kind).items() if name in value})
    if isinstance(value, list):
        return tuple(_built(next(iter(get_args(kind)), Any), item) for item in value)
    return datetime.fromisoformat(value) if kind is datetime else value
