"""Makes an agent's MCP address an OAuth resource: serves its metadata (RFC 9728), and accepts its tokens."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from skillyard_core.bootstrap import Platform
from skillyard_core.deployment.model import COGNITO
from skillyard_core.errors import Forbidden, NotFound, Unavailable
from skillyard_core.identity.model import Credential
from skillyard_core.sign_in.model import mcp_path
from skillyard_core.sign_in.single_sign_on import Provider
from skillyard_functions.router.http import Reply, Request, Routes

routes = Routes()

_RESOURCE = "/.well-known/oauth-protected-resource"
_PUBLIC = {"access-control-allow-origin": "*", "access-control-allow-headers": "*"}


def credential(request: Request, agent: str) -> Credential:
    """Reads the bearer token at an agent's address, where it is a key or an OAuth access token."""
    if request.token.startswith("sy_"):
        return request.credential(agent)
    accepted = request.platform.single_sign_on.accept(request.token, agent)
    if "skillyard-person" in request.headers or "skillyard-space" in request.headers:
        raise Forbidden("Only a delegate's key may name a person or a space.")
    return accepted


def challenge(platform: Platform, agent: str) -> str:
    """Returns the value of WWW-Authenticate, which tells a client where to sign in."""
    with suppress(Unavailable):
        provider = platform.single_sign_on.provider()
        if provider and (resource := platform.single_sign_on.resource(provider, agent)):
            metadata = platform.links.url + _RESOURCE + mcp_path(resource.agent)
            return f'Bearer resource_metadata="{metadata}", scope="{" ".join(resource.scopes)}"'
    return "Bearer"


def respond(request: Request) -> Reply:
    """Serves metadata to any origin. Clients look here by themselves where a gateway has renamed the challenge."""
    if request.method == "OPTIONS":
        return Reply(204, headers=_PUBLIC)
    if request.method not in ("GET", "HEAD"):
        return Reply(405, headers={"allow": "GET, HEAD, OPTIONS"})
    request = replace(request.without_trailing_slash(), method="GET")
    if route := routes.find(request):
        return route.answer(request)
    raise _not_offered()


@routes.add("GET", _RESOURCE, public=True)
@routes.add("GET", _RESOURCE + "/agents/{agent}/mcp", public=True)
def resource_metadata(request: Request, agent: str | None = None) -> Reply:
    platform = request.platform
    provider = platform.single_sign_on.provider()
    resource = platform.single_sign_on.resource(provider, agent) if provider else None
    if provider is None or resource is None:
        raise _not_offered()
    document = {
        "resource": resource.url,
        "resource_name": resource.agent,
        "authorization_servers": [platform.links.url if _restated(provider, platform) else provider.issuer.url],
        "scopes_supported": resource.scopes,
        "bearer_methods_supported": ["header"],
    }
    return Reply.json(document, headers=_PUBLIC)


@routes.add("GET", "/.well-known/oauth-authorization-server", public=True)
def server_metadata(request: Request) -> Reply:
    provider = request.platform.single_sign_on.provider()
    document = _restated(provider, request.platform) if provider else None
    if document is None:
        raise _not_offered()
    return Reply.json(document, headers=_PUBLIC)


def _not_offered() -> NotFound:
    return NotFound("OAuth is not offered here. It needs `oidc` in the settings, and an agent's `allowed_groups`.")


def _restated(provider: Provider, platform: Platform) -> dict[str, Any] | None:
    """Restates Cognito's or Entra's metadata where it does not mention PKCE, and is None for any other issuer.

    Both check PKCE but may not say so, and MCP clients refuse a server that does not.
    """
    silent = provider.settings.issuer == COGNITO or provider.settings.provider == "entra"
    if not silent or "code_challenge_methods_supported" in (own := provider.issuer.metadata()):
        return None
    return {
        "issuer": platform.links.url,
        **{name: own[name] for name in ("authorization_endpoint", "token_endpoint", "jwks_uri") if name in own},
        "response_types_supported": ["code"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "token_endpoint_auth_methods_supported": ["none"],
        "code_challenge_methods_supported": ["S256"],
    }
