"""REST routes that list runs and the audit log, with filters, and as files to export."""

from datetime import datetime
from typing import Any, Literal, cast
from urllib.parse import urlencode

from pydantic import Field

from skillyard_core.errors import InvalidInput
from skillyard_core.runs import export, views
from skillyard_core.runs.approval import Choice
from skillyard_core.runs.history import Record, record
from skillyard_core.runs.queries import Filter
from skillyard_core.skills.inputs import in_utc, is_timestamp
from skillyard_functions.router.http import Reply, Request, Routes
from skillyard_functions.router.rest.models import Items, Paged, V, items

routes = Routes()

_TIME = "ISO 8601. With no offset, it is in the project's time zone"


class HistoryQuery(Paged):
    agent: str | None = None
    person: str | None = None
    skill: str | None = Field(None, max_length=200, description="A name, or a pattern such as `crm__*`")
    status: views.RunStatus | None = None
    decided_by: str | None = Field(None, description="A person who voted on it")
    decision: Choice | None = None
    since: str | None = Field(None, description=_TIME)
    until: str | None = Field(None, description=f"{_TIME}. It is not included")
    polls: bool = Field(False, description="Also the calls of `get_run`")
    format: Literal["json", export.Format] = Field("json", description="As a file, with the next page in `Link`")

    def filter(self, timezone: str) -> Filter:
        named = self.model_dump(include={"agent", "person", "skill", "status", "decided_by", "decision", "polls"})
        since, until = _moment("since", self.since, timezone), _moment("until", self.until, timezone)
        if since and until and until <= since:
            raise InvalidInput.of("until", "must lie after `since`")
        return Filter(**named, since=since, until=until)


@routes.add("GET", "/v1/runs")
def list_runs(request: Request, query: HistoryQuery) -> Items[views.RunView]:
    """The caller's runs, or for an admin everyone's, newest first. A page may be empty and still have a next one."""
    platform, principal = request.platform, request.principal
    page = platform.queries.runs(principal, query.paging, query.filter(principal.deployment.settings.timezone))
    return _as_asked(request, query, export.RUNS, items(page, lambda run: views.run(run, platform.links)))


@routes.add("GET", "/v1/audit")
def list_audit(request: Request, query: HistoryQuery) -> Items[Record]:
    """Every run and every change, newest first: who asked, who decided, when, and what ran."""
    principal = request.principal
    page = request.platform.queries.audit(principal, query.paging, query.filter(principal.deployment.settings.timezone))
    return _as_asked(request, query, export.AUDIT, items(page, record))


def _as_asked(request: Request, query: HistoryQuery, table: export.Table, page: Items[V]) -> Items[V]:
    if query.format == "json":
        return page
    headers = {"content-type": export.MEDIA_TYPES[query.format]}
    if cursor := page["next_cursor"]:
        following = f"{request.platform.links.url}{request.path}?{urlencode(request.query | {'cursor': cursor})}"
        headers["link"] = f'<{following}>; rel="next"'
    records: list[Any] = [*page["items"], *export.damaged(page)]
    # A route's annotation describes its JSON, and any route may answer with a reply of its own.
    return cast(Items[V], Reply(200, "".join(table.lines(records, query.format)), headers))


def _moment(name: str, text: str | None, timezone: str) -> datetime | None:
    if text is None:
        return None
    try:
        if not is_timestamp(text):
            raise ValueError("must be a time such as 2027-03-01 or 2027-03-01T09:30:00Z; in a URL, write + as %2B")
        return datetime.fromisoformat(in_utc(text, timezone))
    except ValueError as error:
        raise InvalidInput.of(name, str(error)) from None
