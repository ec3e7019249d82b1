"""REST routes for taught skills across scopes, for admins. People reach their own through the built-ins."""

from typing import Annotated, Any

from pydantic import AwareDatetime, Field
from typing_extensions import TypedDict

from skillyard.policies import Content, Scope, SkillVersion
from skillyard.policies._model import Mode
from skillyard_core.kinds.taught import views
from skillyard_core.kinds.taught.administration import Place
from skillyard_core.kinds.taught.model import ID_PATTERN, KEY_BYTES, namespace_of
from skillyard_core.kinds.taught.transfers import MOST_ARRIVING, Arrival
from skillyard_core.kinds.taught.views import HeadView, ScopeView, VersionView
from skillyard_core.paging import page_of
from skillyard_functions.router.http import Request, Routes
from skillyard_functions.router.rest.models import AsAgent, Body, Items, Paged, items

routes = Routes()

Moment = Annotated[AwareDatetime, Field(strict=False)]
Number = Annotated[int, Field(ge=1, le=1_000_000)]
Line = Annotated[str, Field(max_length=KEY_BYTES)]


class InNamespace(AsAgent):
    namespace: str | None = Field(None, max_length=256, pattern=r"^[^\s,]+$", description="By default that of `agent`")


class ScopesQuery(Paged, InNamespace):
    pass


class InScope(InNamespace):
    key: Line = Field(description="The scope's key, such as person:ada")

    @property
    def place(self) -> Place:
        return Place(self.key, self.namespace)


class PagedInScope(Paged, InScope):
    pass


class HistoryQuery(PagedInScope):
    id: str = Field(pattern=ID_PATTERN, description="The skill's id")
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,7}$", description="The `next_cursor` of the page before")


class TaughtText(Body):
    description: str
    instructions: str
    mode: Mode = "on-demand"


class ImportedScope(Body):
    """Only the key counts for a person's or a space's scope, and for one that is here already."""

    key: Line
    name: Line = "imported"
    label: Line = "everyone"
    shared: bool = True
    read_only: bool = False
    load_prefix: Line | None = None
    owner: Line | None = Field(None, description="Deleting this person erases the scope")


class ImportedVersion(TaughtText):
    version: Number
    checksum: Line
    warnings: list[Line] = Field([], max_length=20)
    saved_by: Line | None = None
    created_at: Moment

    @property
    def stored(self) -> SkillVersion:
        return SkillVersion(**self.model_dump(exclude={"warnings"}), warnings=tuple(self.warnings))


class ImportedSkill(Body):
    scope: ImportedScope
    source: Line | None = Field(None, description="The scope's key in the store that it comes from")
    id: str = Field(pattern=ID_PATTERN)
    name: Line
    created_at: Moment
    updated_at: Moment
    versions: list[ImportedVersion] = Field(max_length=MOST_ARRIVING, description="A longer history comes in parts")
    live_version: Number | None = Field(None, description="Given with the last part")
    mode: Mode | None = None


class ScopeSkills(TypedDict):
    items: list[HeadView]
    next_cursor: str | None
    damaged: list[str]  # the ids of skills that cannot be read


class Imported(TypedDict):
    skill: HeadView
    versions_added: int


@routes.add("GET", "/v1/scopes")
def list_scopes(request: Request, query: ScopesQuery) -> Items[ScopeView]:
    """Every scope that has held taught skills: in one namespace or one agent's, or else in all."""
    namespace = query.namespace or (namespace_of(request.principal.acting_agent()) if query.agent else None)
    return items(request.platform.taught.administration.scopes(request.principal, query.paging, namespace), views.scope)


@routes.add("GET", "/v1/scopes/skills")
def list_scope_skills(request: Request, query: PagedInScope) -> ScopeSkills:
    """A scope's skills by name, without their text."""
    stored = request.platform.taught.administration.open(request.principal, query.place)
    following = (head for head in stored.heads if head.name > (query.cursor or ""))
    page = items(page_of(following, query.limit, lambda head: head.name), views.head)
    return {**page, "damaged": list(stored.catalog.damaged)}


@routes.add("PUT", "/v1/scopes/skills/{name}")
def fill_scope(request: Request, name: str, query: InScope, body: TaughtText) -> dict[str, Any]:
    """Save a skill in a read-only scope, and make it live. The answer is that of skills__create."""
    return request.platform.taught.administration.fill(
        request.principal, query.place, Content(name=name, **body.model_dump())
    )


@routes.add("DELETE", "/v1/scopes/skills/{name}")
def remove_from_scope(request: Request, name: str, query: InScope) -> None:
    """Delete a skill of a read-only scope, with every version."""
    request.platform.taught.administration.remove(request.principal, query.place, name)


@routes.add("GET", "/v1/scopes/export")
def export_versions(request: Request, query: HistoryQuery) -> Items[VersionView]:
    """A skill's versions with their text, oldest first. The audit log records each request."""
    transfers, after = request.platform.taught.transfers, int(query.cursor or 0)
    return items(transfers.versions(request.principal, query.place, query.id, after, query.limit), views.version)


@routes.add("POST", "/v1/scopes/import")
def import_skill(request: Request, query: InNamespace, body: ImportedSkill) -> Imported:
    """Bring in a skill with its id and history. What is here already is never replaced, so it can be repeated."""
    arrival = Arrival(
        scope=Scope(**body.scope.model_dump(), namespace=query.namespace or ""),
        versions=tuple(version.stored for version in body.versions),
        **body.model_dump(exclude={"scope", "versions"}),
    )
    head, added = request.platform.taught.transfers.receive(request.principal, arrival)
    return {"skill": views.head(head), "versions_added": added}
