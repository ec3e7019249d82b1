"""REST routes for the catalog: skills, their versions, and the text for a system prompt."""

from pydantic import Field
from typing_extensions import TypedDict

from skillyard_core.catalog import views
from skillyard_core.catalog.views import FoundView, SearchView, SkillView
from skillyard_core.paging import page_of
from skillyard_core.skills.model import Kind
from skillyard_functions.router.http import Request, Routes
from skillyard_functions.router.rest.models import AsAgent, Items, Paged, items

routes = Routes()


class SkillsQuery(Paged, AsAgent):
    q: str = Field("", max_length=2_000, description="Words to rank by")
    kind: Kind | None = None


class ToolsQuery(Paged, AsAgent):
    pass


class Prompt(TypedDict):
    text: str


@routes.add("GET", "/v1/skills")
def list_skills(request: Request, query: SkillsQuery) -> Items[SkillView]:
    """The skills that this key may see: by name, or with `q` by relevance."""
    page = request.platform.catalog.page(request.principal, query.paging, query=query.q.strip(), kind=query.kind)
    return items(page, views.skill)


@routes.add("GET", "/v1/skills/{name}")
def get_skill(request: Request, name: str, query: AsAgent) -> SkillView:
    """A skill, and its state."""
    return views.skill(request.platform.catalog.get(request.principal, name))


@routes.add("GET", "/v1/skills/{name}/versions")
def list_versions(request: Request, name: str, query: Paged) -> Items[SkillView]:
    """Every version that was deployed, newest first."""
    return items(request.platform.catalog.versions(request.principal, name, query.paging), views.version)


@routes.add("POST", "/v1/skills/{name}/enable")
def enable_skill(request: Request, name: str) -> SkillView:
    """Let a skill be called again. 409 names a required secret that is missing."""
    return views.skill(request.platform.catalog.switch(request.principal, name, enabled=True))


@routes.add("POST", "/v1/skills/{name}/disable")
def disable_skill(request: Request, name: str) -> SkillView:
    """Stop calls to a skill. Deploys leave it disabled."""
    return views.skill(request.platform.catalog.switch(request.principal, name, enabled=False))


@routes.add("GET", "/v1/tools")
def list_tools(request: Request, query: ToolsQuery) -> Items[FoundView]:
    """The tools for the agent's model, by name: its built-ins, and the pinned skills that it can call now."""
    pinned = request.platform.catalog.pinned(request.principal)
    tools = (skill for skill in pinned if skill.is_tool and skill.name > (query.cursor or ""))
    return items(page_of(tools, query.limit, lambda skill: skill.name), views.found)


@routes.add("GET", "/v1/search")
def get_search_status(request: Request) -> SearchView:
    """Whether search goes by meaning now, and if not, why. It tries the embedder. For an admin."""
    return request.platform.catalog.search_status(request.principal)


@routes.add("GET", "/v1/prompt")
def get_prompt(request: Request, query: AsAgent) -> Prompt:
    """For the model's system prompt: the caller's always-on skills, and the list of on-demand ones."""
    return {"text": request.platform.instructions.prompt(request.principal)}
