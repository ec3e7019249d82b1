"""An issuer with Cognito's habits: its own claims, thin access tokens, and metadata that is silent on PKCE."""

import asyncio

import httpx
import httpx2
import pytest
from mcp import Client
from mcp.client.oauth import InMemoryOAuthStore, OAuthApp, RegisteredClient, ServerSettings
from mcp.client.streamable_http import streamable_http_client

from skillyard_core.aws.names import COGNITO_CLIENT_VARIABLE, COGNITO_ISSUER_VARIABLE, URL_VARIABLE
from skillyard_core.bootstrap import Platform
from tests.api.cloud import ENVIRONMENT
from tests.api.sign_in.issuer import Member, account
from tests.api.yard import ok

# The official client follows a server to a loopback issuer only if that server is on loopback too.
URL = "http://localhost:8787"
RESOURCE = f"{URL}/agents/assistant/mcp"
METADATA = "/.well-known/oauth-protected-resource/agents/assistant/mcp"


@pytest.fixture
def pool(yard, issuer, redeploy):
    redeploy({"config/skillyard.yaml": "oidc: {issuer: cognito, roles: {admin: [it]}}"})
    issuer.variables = {COGNITO_ISSUER_VARIABLE: issuer.url, COGNITO_CLIENT_VARIABLE: "made-by-the-stack"}
    yard.platform = Platform(ENVIRONMENT | issuer.variables, yard.cloud, yard.clock)
    return issuer


def test_its_groups_give_roles_and_a_stack_without_a_pool_offers_only_keys(yard, pool):
    member = Member(yard, pool, account(groups=None, email_verified="true") | {"cognito:groups": ["it"]})
    assert httpx.URL(member.location).params["client_id"] == "made-by-the-stack"
    assert member.open("/console/people").status == 200
    yard.platform = yard.cold_start()
    assert yard.client().get(METADATA).status_code == yard.client().get("/sign-in/oidc").status_code == 404


def test_the_official_client_signs_in_although_the_pool_does_not_announce_pkce(yard, pool):
    ana = pool.user_info = account(groups=None, email_verified="true")
    asked = []
    yard.platform = Platform(ENVIRONMENT | pool.variables | {URL_VARIABLE: URL}, yard.cloud, yard.clock)

    def send(request):
        copy = httpx.Request(request.method, str(request.url), headers=request.headers.raw, content=request.content)
        with httpx.Client(trust_env=False) as loopback:
            reply = {"localhost": yard.serve, "127.0.0.1": loopback.send}[request.url.host](copy)
        return httpx2.Response(reply.status_code, headers=reply.headers.raw, content=reply.content)

    def http(**options):
        return httpx2.AsyncClient(transport=httpx2.MockTransport(send), **options)

    async def sign_in(auth, challenge):
        location = (await auth.start_authorization(challenge=challenge)).url
        asked.append(httpx.URL(location).params)
        thin = {"sub": ana["sub"], "token_use": "access", "cognito:groups": ["staff"]}
        await auth.finish_authorization(pool.authorize(location, thin))

    async def call():
        settings = ServerSettings(
            client=RegisteredClient(issuer=URL, client_id="mcp"),
            redirect_uri="http://localhost:8765/callback",
            allow_fixed_redirect_uri=True,
        )
        app = OAuthApp(
            "tests",
            store=InMemoryOAuthStore(),
            authorization_handler=sign_in,
            server_settings={RESOURCE: settings},
            http_client_factory=http,
        )
        async with (
            http(auth=app.auth(RESOURCE, user_id="ana")) as session,
            Client(streamable_http_client(RESOURCE, http_client=session)) as client,
        ):
            return await client.call_tool("echo", {})

    assert not asyncio.run(call()).is_error
    assert (asked[0]["resource"], asked[0]["scope"]) == (RESOURCE, f"openid email profile {RESOURCE}/use")
    assert yard.invocations[0]["caller"]["person"] == ana["email"]


def test_a_pool_that_announces_pkce_speaks_for_itself(yard, pool):
    pool.metadata["code_challenge_methods_supported"] = ["S256"]
    assert ok(yard.client().get(METADATA))["authorization_servers"] == [pool.url]
    assert yard.client().get("/.well-known/oauth-authorization-server").status_code == 404
