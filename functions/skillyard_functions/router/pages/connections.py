"""Pages on which people connect their own accounts at other services, and see and end them."""

from skillyard_core.errors import Conflict, Unavailable
from skillyard_functions.router.http import Reply, Routes
from skillyard_functions.router.pages.rendering import leading_elsewhere, link, redirect
from skillyard_functions.router.pages.requests import PageRequest
from skillyard_functions.router.problems import status_of

routes = Routes()


@routes.add("GET", "/console/connections")
def list_connections(request: PageRequest) -> Reply:
    page = request.platform.connections.page(request.principal, request.paging)
    return request.show_list("console/connections.html", page)


@routes.add("GET", "/console/connections/{name}")
def show_connection(request: PageRequest, name: str, fault: Conflict | Unavailable | None = None) -> Reply:
    """Where a `connect_url` leads. A link alone connects nothing."""
    found = request.platform.connections.to_connect(request.principal, name, request.asked("for"))
    action = link(f"/console/connections/{name}", **{"for": found.owner.mark})
    context = {"name": name, "connection": found, "action": action, "fault": fault}
    return leading_elsewhere(request.show("connect.html", status=status_of(fault) if fault else None, **context))


@routes.add("POST", "/console/connections/{name}")
def to_provider(request: PageRequest, name: str) -> Reply:
    try:
        return redirect(request.platform.connections.begin(request.principal, name, request.asked("for")))
    except (Conflict, Unavailable) as fault:
        return show_connection(request, name, fault)


@routes.add("GET", "/console/connections/{name}/callback")
def from_provider(request: PageRequest, name: str) -> Reply:
    try:
        request.platform.connections.finish(request.principal, name, request.query)
    except (Conflict, Unavailable) as fault:
        return show_connection(request, name, fault)
    return redirect("/console/connections?done=connected")


@routes.add("POST", "/console/connections/{name}/end")
def end_connection(request: PageRequest, name: str) -> Reply:
    request.platform.connections.end(request.principal, name)
    return redirect("/console/connections?done=ended")
