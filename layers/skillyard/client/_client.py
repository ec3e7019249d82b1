"""The client itself: one key, one deployment."""

import os
from collections.abc import Mapping
from typing import Any, Self, cast

import httpx

from skillyard.client._administration import Autonomy, Keys, People, Secrets, Servers
from skillyard.client._calling import Approvals, Runs, Skills
from skillyard.client._http import Api, ClientError, Listing, given
from skillyard.client._shapes import AuditRecord, Me, Run
from skillyard.client._taught import Taught


class Client:
    """Talks to one deployment. `url` and `key` default to SKILLYARD_URL and SKILLYARD_KEY. Threads may share a client.

    With an admin's key, `agent` is the agent to call as. With a delegate's, `person` and `space` say whom it acts for.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        agent: str | None = None,
        person: str | None = None,
        space: str | None = None,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        url = os.environ.get("SKILLYARD_URL", "") if url is None else url
        key = (os.environ.get("SKILLYARD_KEY", "") if key is None else key).strip()
        if not url:
            raise ClientError("Pass the deployment's URL, or set SKILLYARD_URL.")
        bearer = f"Bearer {key}" if key else None
        self._api = Api(url, {"Authorization": bearer, "Skillyard-Person": person, "Skillyard-Space": space}, transport)
        self._agent = agent
        self.url = self._api.url
        self.skills = Skills(self._api, agent)
        self.runs = Runs(self._api, agent)
        self.approvals = Approvals(self._api)
        self.secrets = Secrets(self._api)
        self.servers = Servers(self._api)
        self.people = People(self._api)
        self.keys = Keys(self._api)
        self.autonomy = Autonomy(self._api)
        self.taught = Taught(self._api, agent)

    def call(self, name: str, input: Mapping[str, Any] | None = None, *, idempotency_key: str | None = None) -> Run:
        """Calls a skill. The run has no `result` yet if it is slow, or waits for approval or an answer: see `runs`."""
        body = given(input=dict(input or {}), agent=self._agent)
        headers = {"Idempotency-Key": idempotency_key}
        return cast(Run, self._api.request("POST", "skills", name, "runs", body=body, headers=headers))

    def prompt(self) -> str:
        """Gives the text for the agent's system prompt: its always-on skills, and the list of on-demand ones."""
        return cast(str, self._api.request("GET", "prompt", query={"agent": self._agent})["text"])

    def health(self) -> dict[str, Any]:
        """Asks whether the deployment is up. It needs no key."""
        return cast(dict[str, Any], self._api.request("GET", "health"))

    def me(self) -> Me:
        return cast(Me, self._api.request("GET", "me"))

    def audit(self) -> Listing[AuditRecord]:
        """Lists runs and changes, newest first."""
        return Listing(self._api, "audit")

    def close(self) -> None:
        self._api.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
