"""An OAuth client by hand, so that a test can get any one step wrong."""

import hashlib
from base64 import urlsafe_b64encode

import httpx

from tests.api.router.pages.visitor import Shown
from tests.api.yard import URL, ok
from tests.mcp_clients import Wire

RESOURCE = f"{URL}/agents/assistant/mcp"
BACK = "https://desk.test/back"
VERIFIER = "v" * 43


def challenge_of(verifier):
    return urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=").decode()


def given(values):
    return {name: value for name, value in values.items() if value is not None}


def error(reply):
    assert reply.status_code == 400, reply.text
    return reply.json()["error"]


class App:
    def __init__(self, yard, back=BACK, name="Desk", id=None):
        self.yard, self.http, self.back = yard, yard.client(), back
        metadata = {"client_name": name, "redirect_uris": [back]}
        self.id = id or ok(self.http.post("/oauth/register", json=metadata))["client_id"]

    def link(self, **changed):
        asked = {"client_id": self.id, "redirect_uri": self.back, "response_type": "code", "resource": RESOURCE}
        asked |= {"code_challenge": challenge_of(VERIFIER), "code_challenge_method": "S256", "state": "a b&c"}
        return str(httpx.URL("/oauth/authorize", params=given(asked | changed)))

    def answer(self, visitor, page, decision="allow"):
        """Where the browser is sent after that button."""
        [form] = page.forms
        reply = visitor.client.post(
            form["action"], data=form["fields"] | {"decision": decision}, follow_redirects=False
        )
        assert reply.status_code == 303, Shown(reply).text
        return httpx.URL(reply.headers["location"])

    def code(self, visitor, **changed):
        return self.answer(visitor, visitor.open(self.link(**changed))).params["code"]

    def redeem(self, code, **changed):
        form = {"code": code, "code_verifier": VERIFIER, "redirect_uri": self.back}
        return self._token("authorization_code", form | changed)

    def refresh(self, tokens, **changed):
        return self._token("refresh_token", {"refresh_token": tokens["refresh_token"]} | changed)

    def sign_in(self, visitor):
        return ok(self.redeem(self.code(visitor)))

    def wire(self, tokens, agent="assistant"):
        return Wire(self.yard.client(tokens["access_token"]), path=f"/agents/{agent}/mcp")

    def status(self, tokens, agent="assistant"):
        return self.wire(tokens, agent).post("tools/list").status_code

    def _token(self, grant_type, form):
        form = {"grant_type": grant_type, "client_id": self.id, "resource": RESOURCE} | form
        return self.http.post("/oauth/token", data=given(form))
