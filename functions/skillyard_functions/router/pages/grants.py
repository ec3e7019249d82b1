"""Pages on which a person lets an MCP client act for them, and sees and ends what they have granted."""

from typing import TYPE_CHECKING
from urllib.parse import urlencode

from skillyard_core import limits
from skillyard_core.errors import Forbidden, Malformed, SkillyardError
from skillyard_functions.router.http import Reply, Routes
from skillyard_functions.router.pages.rendering import leading_elsewhere, link, redirect
from skillyard_functions.router.pages.requests import PageRequest
from skillyard_functions.router.problems import status_of

if TYPE_CHECKING:
    from skillyard_core.grants.model import Authorization

routes = Routes()


@routes.add("GET", "/console/consent")
@routes.add("POST", "/console/consent")
def consent(request: PageRequest) -> Reply:
    """Asks, or takes the answer. The request stays in the address, and is judged again with the answer.

    Nothing but a button leads to the client, even after a fault: anyone can register, and could use us to redirect.
    """
    from skillyard_core.grants.model import Authorization, checked_challenge

    grants, said, address = request.platform.grants, request.query.get, None
    try:
        client = grants.client(request.principal, said("client_id", ""))
        address = client.redirect_uri(said("redirect_uri"))
        challenge = checked_challenge(said("response_type"), said("code_challenge"), said("code_challenge_method"))
        agent = grants.agent(request.principal, said("resource"))
    except (Malformed, Forbidden) as error:
        return _refused(request, error, address)
    asked = Authorization(client=client, redirect_uri=address, agent=agent, challenge=challenge)
    if request.method == "GET":
        return _ask(request, asked)
    if request.form.get("decision") != "allow":
        return redirect(_way_back(request, address, error="access_denied"))
    return redirect(_way_back(request, address, code=grants.consent(request.principal, asked)))


@routes.add("GET", "/console/grants")
def list_grants(request: PageRequest) -> Reply:
    page = request.platform.grants.page(request.principal, request.paging)
    return request.show_list("console/grants.html", page, url=request.platform.links.url)


@routes.add("POST", "/console/grants/{id}")
def end_grant(request: PageRequest, id: str) -> Reply:
    request.platform.grants.end(request.principal, id)
    return redirect("/console/grants?done=ended")


def _ask(request: PageRequest, asked: "Authorization") -> Reply:
    from skillyard_core.grants.clients import has_document, is_on_device

    page = request.show(
        "consent.html",
        client=asked.client,
        agent=asked.agent,
        address=asked.redirect_uri,
        published=has_document(asked.client.id),
        on_device=is_on_device(asked.redirect_uri),
        lifetime=limits.GRANT_LIFETIME,
        action=link(request.path, **request.query),
    )
    return leading_elsewhere(page)


def _refused(request: PageRequest, error: SkillyardError, address: str | None) -> Reply:
    """Shows why. With an address that is known to be the client's, it offers to take the news there."""
    from skillyard_functions.router.oauth_server import refusal

    news = refusal("access_denied" if isinstance(error, Forbidden) else error.code, error.message)
    way_back = _way_back(request, address, **news) if address else None
    context = {"why": error.message, "address": address, "way_back": way_back}
    return request.show("consent_refused.html", status=status_of(error), **context)


def _way_back(request: PageRequest, address: str, **answer: str) -> str:
    """`iss` lets a client of several servers see which one answered (RFC 9207)."""
    state = {"state": request.query["state"]} if "state" in request.query else {}
    return f"{address}{'&' if '?' in address else '?'}{urlencode(answer | state | {'iss': request.platform.links.url})}"
