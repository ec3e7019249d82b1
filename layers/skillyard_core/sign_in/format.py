"""Reads the settings of signing in: `oidc`, and `mcp_origins`."""

from typing import Any, Literal

from skillyard_core.deployment.model import COGNITO, EVERYONE, OidcSettings, Role
from skillyard_core.files import forms
from skillyard_core.files.forms import safe_url, vault_key
from skillyard_core.files.nodes import Form, Node, present

_DISCOVERY = "/.well-known/openid-configuration"
_OWN_KEYS = ("issuer", "client_id", "secret", "scopes", "groups_claim", "roles", "audience", "mcp_scopes")
_CLAIM_KEYS = ("provider", "person_claim", "email_verified_claim")
_COGNITO_KEYS = ("issuer", "roles", "mcp_redirect_urls")
_MCP_REDIRECT_URLS = ("http://localhost:8765/callback",)
_ORIGIN = Form(
    r"(?ai)[a-z][a-z0-9+.-]*://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?/?",
    "an origin such as https://claude.ai, with no path and no *",
)

_PRESETS: dict[Literal["okta", "entra"], dict[str, Any]] = {
    # The user's id is an ID token's `sub` and an access token's `uid`, whose `sub` is the login.
    "okta": {"person_claim": ("uid", "sub")},
    # `sub` differs for each application, and there is no `email_verified`.
    "entra": {"person_claim": ("oid",), "email_verified_claim": "xms_edov"},
}


def read_origins(node: Node) -> tuple[str, ...] | None:
    return tuple(map(_as_browsers_send, node.texts(_ORIGIN))) if node.given else None


def _as_browsers_send(origin: str) -> str:
    origin = origin.lower().removesuffix("/")
    return origin.removesuffix({"https": ":443", "http": ":80"}.get(origin.partition(":")[0], ""))


def read_oidc(node: Node) -> OidcSettings | None:
    if not node.given:
        return None
    if isinstance(node.value, str):
        node.error(f"must be an object; put issuer: {COGNITO}, or issuer: and its URL, on a line under it")
        return None
    if not node["issuer"].require(f"add issuer: and its URL, or {COGNITO} to have one made"):
        return None
    return _cognito(node) if str(node["issuer"].value).lower() == COGNITO else _own(node)


def _cognito(node: Node) -> OidcSettings:
    node.only(_COGNITO_KEYS)
    urls = tuple(dict.fromkeys(url for item in node["mcp_redirect_urls"].items() if (url := safe_url(item))))
    return OidcSettings(
        issuer=COGNITO,
        groups_claim="cognito:groups",
        roles=_roles(node["roles"], forms.WORD),
        mcp_redirect_urls=urls or _MCP_REDIRECT_URLS,
    )


def _own(node: Node) -> OidcSettings:
    node.only((*_OWN_KEYS, *_CLAIM_KEYS))
    node["client_id"].require("add client_id: and the id under which the issuer knows Skillyard's pages")
    client_id, audience = node["client_id"].text(forms.WORD), node["audience"].text(forms.WORD)
    if audience and audience == client_id:
        node["audience"].error("must differ from client_id, or an ID token would pass for an access token")
    scopes = forms.scopes(node["scopes"]) or None
    return OidcSettings(
        issuer=_issuer(node["issuer"]),
        roles=_roles(node["roles"], forms.PROSE),
        **_claims(node),
        **present(
            client_id=client_id,
            secret=vault_key(node["secret"]),
            scopes=scopes and tuple(dict.fromkeys(("openid", *scopes))),
            groups_claim=node["groups_claim"].text(forms.WORD),
            audience=audience,
            mcp_scopes=forms.scopes(node["mcp_scopes"]) or None,
        ),
    )


def _claims(node: Node) -> dict[str, Any]:
    """Reads which claims say who someone is. One that is named wins over the provider's preset."""
    provider = node["provider"].choice(_PRESETS)
    named = present(
        provider=provider,
        person_claim=node["person_claim"].texts(forms.WORD) or None,
        email_verified_claim=node["email_verified_claim"].text(forms.WORD),
    )
    return (_PRESETS[provider] if provider else {}) | named


def _issuer(node: Node) -> str:
    url = safe_url(node) or ""
    if "?" in url or "#" in url:
        node.error("must have no ? or # in it")
    if url.rstrip("/").endswith(_DISCOVERY):
        node.error(f"must be the issuer itself; leave out {_DISCOVERY}")
    return url


def _roles(node: Node, form: Form) -> dict[Role, tuple[str, ...]]:
    roles = {role: groups for role in node.entries() if (groups := node[role].texts(form))}
    for role, groups in roles.items():
        if EVERYONE in groups:
            node[role].error("must name groups; signing in gives no role by itself")
    return roles
