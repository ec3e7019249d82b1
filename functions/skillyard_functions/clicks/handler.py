"""The clicks function's entry point.

Slack waits three seconds, a cold start included. So this imports nothing of the platform but its AWS clients, and the
events function does the deciding.
"""

import hmac
import json
import logging
import os
import re
from base64 import b64decode
from collections.abc import Mapping
from functools import cache
from typing import Any

from skillyard._secrets import MissingSecretError, Vault, VaultUnavailableError
from skillyard_core.aws import names as variables
from skillyard_core.aws.clients import Aws, aws_errors
from skillyard_core.aws.names import Names
from skillyard_core.clock import Clock
from skillyard_core.errors import Unavailable

log = logging.getLogger("skillyard.clicks")

_FRESH_SECONDS = 300  # as Slack advises
_MOST_BYTES = 256 * 1024  # a click brings its card along, and none is nearly so large


class Receiver:
    def __init__(self, environ: Mapping[str, str], aws: Aws, clock: Clock) -> None:
        names = Names(environ[variables.NAME_VARIABLE], environ[variables.STAGE_VARIABLE])
        self._keys = environ[variables.SIGNING_SECRETS_VARIABLE].split(",")
        self._vault = Vault(names.platform_secrets, aws.client("secretsmanager"))
        self._lambda = aws.client("lambda")
        self._events = names.platform_function("events")
        self._clock = clock

    def receive(self, event: dict[str, Any]) -> dict[str, Any]:
        """Answers one event of the HTTP API."""
        headers, text = event.get("headers") or {}, event.get("body") or ""
        body = b64decode(text) if event.get("isBase64Encoded") else text.encode()
        if len(body) > _MOST_BYTES or not body.isascii():
            return _reply(400, "This is not a form that Slack sends.")
        stamp, signature = headers.get("x-slack-request-timestamp", ""), headers.get("x-slack-signature", "")
        if not re.fullmatch(r"[0-9]{1,12}", stamp) or abs(self._clock.now().timestamp() - int(stamp)) > _FRESH_SECONDS:
            return _reply(401, "This request has no fresh timestamp.")
        try:
            if not (keys := self._signers(b"v0:%s:%s" % (stamp.encode(), body), signature)):
                return _reply(401, "This request does not have Slack's signature.")
            click = {"click": {"form": body.decode(), "signed_at": int(stamp), "signed_with": keys}}
            with aws_errors("its events function"):
                self._lambda.invoke(FunctionName=self._events, InvocationType="Event", Payload=json.dumps(click))
        except Unavailable as error:
            log.error("click not received: %s", error.message)
            return _reply(503, "Skillyard cannot take clicks just now.")
        return _reply(200, "")

    def _signers(self, signed: bytes, signature: str) -> list[str]:
        """The vault keys whose secret gives this signature. One that cannot be read spoils only its own app's."""
        keys, failure = [], None
        for key in self._keys:
            try:
                secret = self._vault.get(key).strip().encode()
            except (MissingSecretError, VaultUnavailableError) as error:
                failure = error
                continue
            expected = f"v0={hmac.digest(secret, signed, 'sha256').hex()}"
            if secret and hmac.compare_digest(expected.encode(), signature.encode()):
                keys.append(key)
        if failure and not keys:
            raise Unavailable(str(failure))
        return keys


def _reply(status: int, text: str) -> dict[str, Any]:
    return {"statusCode": status, "headers": {"content-type": "text/plain"}, "body": text}


@cache
def _receiver() -> Receiver:
    return Receiver(os.environ, Aws(), Clock())


def handle(event: dict[str, Any], _context: object) -> dict[str, Any]:
    return _receiver().receive(event)
