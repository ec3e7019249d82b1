"""Finds the prompts, resources and completion that servers expose. Each is a skill, so using one is a call."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from skillyard_core.catalog.service import Catalog
from skillyard_core.errors import DeniedByRule, LimitReached
from skillyard_core.identity.access import Access
from skillyard_core.identity.model import Credential, Principal
from skillyard_core.runs.model import Call, Run
from skillyard_core.skills.model import Method, Skill

Listed = dict[str, Any]

_EXPRESSION = re.compile(r"\{[^{}]*\}")


class ServerContent:
    """Lists what a caller may use of the servers' prompts and resources, and says which skill serves each."""

    def __init__(self, access: Access, catalog: Catalog, call: Callable[..., Run]) -> None:
        self._access = access
        self._catalog = catalog
        self._call = call

    def prompts(self, principal: Principal) -> list[Skill]:
        return self._callable(principal, "prompts/get")

    def resources(self, principal: Principal) -> list[Listed]:
        return self._listed(principal, "resources", "uri")

    def templates(self, principal: Principal) -> list[Listed]:
        return self._listed(principal, "templates", "uriTemplate")

    def reader(self, principal: Principal, uri: str) -> str | None:
        """Picks the reader that lists the URI, else one with a template for it, else the only one with its scheme."""
        readers, scheme = self._readers(principal), scheme_of(uri)

        def having(key: str, field: str, test: Callable[[str], bool]) -> Iterator[str]:
            return (skill.name for skill in readers if any(test(entry[field]) for entry in skill.content[key]))

        def of_the_scheme(listed: str) -> bool:
            return scheme_of(listed) == scheme

        listing = next(having("resources", "uri", lambda listed: listed == uri), None)
        templated = next(having("templates", "uriTemplate", lambda listed: fits_template(listed, uri)), None)
        # A tool's result may link to a resource that was made after the last discovery.
        alike = {*having("resources", "uri", of_the_scheme), *having("templates", "uriTemplate", of_the_scheme)}
        return listing or templated or (alike.pop() if len(alike) == 1 else None)

    def complete(self, credential: Credential, ref: Listed, argument: Listed, context: Listed | None = None) -> Listed:
        """Asks a server for an argument's values. Clients ask at every keystroke, so nothing waits for approval."""
        principal = self._access.identify(credential)
        owner = self._owner(principal, ref)
        if owner and (origin := owner.origin):
            theirs = {"type": "ref/prompt", "name": origin.name} if origin.method == "prompts/get" else ref
            given = {"ref": theirs, "argument": argument, **({"context": context} if context else {})}
            for skill in self._callable(principal, "completion/complete"):
                if skill.origin and skill.origin.server == origin.server:
                    with suppress(_Held, DeniedByRule, LimitReached):
                        result = self._call(credential, skill.name, given, check=_require_unheld).result
                        if result and result["success"] and not result.get("truncated"):
                            return dict(result["data"]["completion"])
        return {"values": []}

    def _owner(self, principal: Principal, ref: Listed) -> Skill | None:
        if ref.get("type") == "ref/prompt":
            return next((skill for skill in self.prompts(principal) if skill.name == ref.get("name")), None)
        for skill in self._readers(principal):
            if any(template["uriTemplate"] == ref.get("uri") for template in skill.content["templates"]):
                return skill
        return None

    def _listed(self, principal: Principal, key: str, field: str) -> list[Listed]:
        entries: dict[str, Listed] = {}
        for skill in self._readers(principal):
            for entry in skill.content[key]:
                entries.setdefault(entry[field], entry)  # the same server that `reader` picks
        return list(entries.values())

    def _readers(self, principal: Principal) -> list[Skill]:
        whole = self._catalog.whole(self._callable(principal, "resources/read"))
        return [skill for skill in whole if "resources" in skill.content]

    def _callable(self, principal: Principal, method: Method) -> list[Skill]:
        return [skill for skill in self._catalog.callable(principal) if skill.origin and skill.origin.method == method]


def fits_template(template: str, uri: str) -> bool:
    """Whether the template's literal parts appear in order. Unlike a regular expression, this cannot backtrack."""
    first, *others = _EXPRESSION.split(template)
    if not others:
        return uri == first
    *middle, last = others
    position, end = len(first), len(uri) - len(last)
    if position > end or not uri.startswith(first) or not uri.endswith(last):
        return False
    for part in middle:
        found = uri.find(part, position, end)
        if found < 0:
            return False
        position = found + len(part)
    return True


def scheme_of(uri: str) -> str:
    return uri.partition(":")[0].lower()


class _Held(Exception):
    pass


def _require_unheld(call: Call) -> None:
    if call.hold:
        raise _Held
