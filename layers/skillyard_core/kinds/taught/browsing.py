"""Lists and reads the taught skills of a caller's own scopes, drafts included."""

from collections.abc import Sequence
from typing import Any

from skillyard.policies import ChangeEvent, Content, Scope, SkillHead, VersionSummary
from skillyard_core.identity.model import Principal
from skillyard_core.kinds.taught.model import content_of, load_name, name_from
from skillyard_core.kinds.taught.policies import Policies, settings_of
from skillyard_core.kinds.taught.scopes import ScopeSkills, ScopeStore
from skillyard_core.kinds.taught.wording import NO_AUTHORITY
from skillyard_core.runs import views


class Browsing:
    def __init__(self, policies: Policies, store: ScopeStore) -> None:
        self._policies = policies
        self._store = store

    def scopes(self, principal: Principal) -> dict[str, Scope]:
        return self._policies.every_scope(principal)

    def scope(self, principal: Principal, reference: str) -> Scope:
        return self._policies.scope(principal, reference)[1]

    def content(self, principal: Principal, reference: str, name: str, version: int) -> Content | None:
        """Gives the text of one version, or None if it is damaged."""
        stored = self._open(principal, reference)
        head = stored.named(name_from(name))
        (found,) = stored.versions([(head, version)])
        return content_of(head.name, found) if found else None

    def changes(self, principal: Principal, reference: str, id: str, most: int) -> Sequence[ChangeEvent]:
        """Gives the latest changes to what is live of one skill, newest first."""
        return self._store.changes(self.scope(principal, reference), id, most)

    def list(self, principal: Principal, reference: str) -> dict[str, Any]:
        stored, settings = self._open(principal, reference), settings_of(principal)
        scope = stored.scope
        return {
            "scope": scope.name,
            "label": scope.label,
            "read_only": scope.read_only,
            "skills": [_listed(head) | {"load_name": load_name(settings, scope, head.name)} for head in stored.heads],
            "damaged": list(stored.catalog.damaged),
            "scopes": list(self.scopes(principal)),
        }

    def read(self, principal: Principal, reference: str, name: str, version: int | None = None) -> dict[str, Any]:
        """Reads one version of a skill: by default the live one, else the latest."""
        stored = self._open(principal, reference)
        head = stored.named(name_from(name))
        found = stored.version(head, (head.live_version or head.latest_version) if version is None else version)
        live = found.version == head.live_version
        return {
            "id": head.id,
            "name": head.name,
            "version": found.version,
            "status": "live" if live else "draft" if found.version > (head.live_version or 0) else "earlier",
            "note": NO_AUTHORITY,
            "description": found.description,
            "instructions": found.instructions,
            "mode": found.mode,
            "checksum": found.checksum,
            "warnings": list(found.warnings),
            "saved_by": found.saved_by,
            "created_at": views.time(found.created_at),
            "live_version": head.live_version,
            "live_mode": head.mode if head.live_version else None,
            "versions": [_summarised(each, head) for each in stored.repository.history(stored.scope, head.id)],
        }

    def _open(self, principal: Principal, reference: str) -> ScopeSkills:
        return self._store.open(settings_of(principal), self.scope(principal, reference))


def _listed(head: SkillHead) -> dict[str, Any]:
    return {
        "id": head.id,
        "name": head.name,
        "description": head.description,
        "mode": head.mode,
        "live_version": head.live_version,
        "latest_version": head.latest_version,
        "draft_versions": list(range((head.live_version or 0) + 1, head.latest_version + 1)),
        "updated_at": views.time(head.updated_at),
    }


def _summarised(summary: VersionSummary, head: SkillHead) -> dict[str, Any]:
    return {
        "version": summary.version,
        "mode": summary.mode,
        "saved_by": summary.saved_by,
        "created_at": views.time(summary.created_at),
        "live": summary.version == head.live_version,
    }
