"""A repository that lasts as long as its process: for tests, and as the contract's shortest statement."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Lock

from skillyard.policies._model import Scope
from skillyard.policies._repository import (
    Catalog,
    SkillConflictError,
    SkillHead,
    SkillVersion,
    VersionSummary,
    follows,
)


@dataclass
class _Stored:
    scope: Scope | None = None
    revision: int = 0
    heads: dict[str, SkillHead] = field(default_factory=dict)
    versions: dict[str, list[SkillVersion]] = field(default_factory=dict)
    removed: set[str] = field(default_factory=set)


class InMemoryRepository:
    def __init__(self) -> None:
        self._scopes: dict[tuple[str, str], _Stored] = {}
        self._lock = Lock()

    def list_scopes(self) -> list[Scope]:
        with self._lock:
            return [stored.scope for stored in self._scopes.values() if stored.scope]

    def catalog(self, scope: Scope) -> Catalog:
        with self._lock:
            stored = self._stored(scope)
            return Catalog(revision=stored.revision, scope=stored.scope, heads=tuple(stored.heads.values()))

    def read(self, scope: Scope, versions: Sequence[tuple[str, int]]) -> list[SkillVersion | None]:
        with self._lock:
            saved = self._stored(scope).versions
            return [saved[id][number - 1] if 0 < number <= len(saved.get(id, ())) else None for id, number in versions]

    def history(self, scope: Scope, id: str) -> list[VersionSummary]:
        with self._lock:
            return [version.summary for version in self._stored(scope).versions.get(id, ())]

    def save(self, scope: Scope, head: SkillHead, version: SkillVersion | None, *, expected_revision: int) -> None:
        with self._lock:
            stored = self._stored(scope)
            saved = stored.versions.get(head.id, [])
            if (
                stored.revision != expected_revision
                or head.id in stored.removed
                or follows(head, version) != len(saved)
            ):
                raise SkillConflictError
            stored.heads[head.id] = head
            stored.versions[head.id] = [*saved, version] if version else saved
            self._written(scope, stored)

    def remove(self, scope: Scope, ids: Sequence[str], *, expected_revision: int) -> None:
        with self._lock:
            stored = self._stored(scope)
            if stored.revision != expected_revision or not stored.heads.keys() >= set(ids):
                raise SkillConflictError
            for id in set(ids):
                del stored.heads[id], stored.versions[id]
            stored.removed.update(ids)
            self._written(scope, stored)

    def _stored(self, scope: Scope) -> _Stored:
        return self._scopes.get((scope.namespace, scope.key), _Stored())

    def _written(self, scope: Scope, stored: _Stored) -> None:
        stored.scope, stored.revision = scope, stored.revision + 1
        self._scopes[scope.namespace, scope.key] = stored
