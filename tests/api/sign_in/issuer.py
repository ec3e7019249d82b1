"""An OpenID Connect issuer on loopback that says whatever a test tells it to."""

import hashlib
import secrets
import time
from base64 import urlsafe_b64encode
from functools import cache
from urllib.parse import parse_qsl

import httpx
import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from tests.api.router.pages.visitor import Visitor
from tests.api.yard import URL
from tests.mcp_clients import Wire

CLIENT = "pages"
RESOURCE = f"{URL}/agents/assistant/mcp"
_MAKERS = {
    "RS256": lambda: rsa.generate_private_key(65537, 2048),
    "ES256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "EdDSA": ed25519.Ed25519PrivateKey.generate,
}


@cache
def private_key(kid, algorithm):
    return _MAKERS[algorithm]()


def public_key(kid, algorithm="ES256", **more):
    key = private_key(kid, algorithm).public_key()
    return jwt.get_algorithm_by_name(algorithm).to_jwk(key, as_dict=True) | {"kid": kid, **more}


def account(*groups, **claims):
    """The claims of someone new. A claim given as None is left out of their tokens."""
    subject = secrets.token_hex(6)
    return {"sub": subject, "email": f"{subject}@example.com", "email_verified": True, "groups": groups, **claims}


class Issuer:
    def __init__(self, server):
        self.server, self.url = server, server.url
        self.keys, self.user_info, self._codes = [public_key("first")], None, {}
        endpoints = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "keys"}
        self.metadata = {name: f"{self.url}/{path}" for name, path in endpoints.items()}
        self.metadata |= {"issuer": self.url, "userinfo_endpoint": f"{self.url}/me"}
        server.received.clear()
        server.answers = {
            "/.well-known/openid-configuration": lambda _: (200, self.metadata),
            "/keys": lambda _: (200, {"keys": self.keys}),
            "/me": lambda _: (200, self.user_info) if self.user_info else (401, {}),
            "/token": self._redeem,
        }

    def token(self, claims, kid="first", algorithm="ES256", **more):
        """By default an access token for the agent `assistant`."""
        return jwt.encode(self.payload(claims | more), private_key(kid, algorithm), algorithm, {"kid": kid})

    def payload(self, claims):
        now = int(time.time())
        said = {"iss": self.url, "aud": RESOURCE, "iat": now, "exp": now + 900, "jti": secrets.token_hex(4), **claims}
        return {name: value for name, value in said.items() if value is not None}

    def identity(self, claims):
        return f"{self.url}#{claims['sub']}"

    def authorize(self, location, claims):
        """Where a browser that was sent to `location` comes back to."""
        asked, code = dict(httpx.URL(location).params), secrets.token_hex(8)
        self._codes[code] = asked, {"aud": asked["client_id"], "nonce": asked.get("nonce"), **claims}
        return str(httpx.URL(asked["redirect_uri"], params={"code": code, "state": asked["state"]}))

    def _redeem(self, received):
        form = dict(parse_qsl(received.body.decode()))
        asked, claims = self._codes.pop(form["code"], ({}, {}))
        proof = urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=").decode()
        if (asked.get("code_challenge"), asked.get("redirect_uri")) != (proof, form["redirect_uri"]):
            return 400, {"error": "invalid_grant"}
        access = self.token(claims, aud=asked.get("resource"))
        return 200, {"id_token": self.token(claims), "access_token": access, "token_type": "Bearer"}


class Member(Visitor):
    """A visitor who signs in at the issuer. `page` is where that leads."""

    def __init__(self, yard, issuer, claims=None, to="/approvals"):
        super().__init__(yard)
        self.location = self.client.get("/sign-in/oidc", params={"next": to}, follow_redirects=False).headers[
            "location"
        ]
        if claims:
            self.page = self.open(issuer.authorize(self.location, claims))

    @property
    def signed_in(self):
        return self.open("/approvals").path == "/approvals"


def bearer(yard, token, agent="assistant", **options):
    return Wire(yard.client(token, **options), path=f"/agents/{agent}/mcp")


def answer(wire):
    """The status of a request, and what a refusal says."""
    reply = wire.post("tools/list")
    return reply.status_code, reply.json().get("error", {}).get("message", "")
