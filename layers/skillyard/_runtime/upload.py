"""Leaves a reply in S3, for a run whose caller has stopped listening."""

import json
import time

from skillyard import _wire
from skillyard._log import Logger

PAUSES = (0, 0.2, 0.5, 1)
ATTEMPT_SECONDS = 2


def upload(reply: _wire.Reply, url: str, ends: float, log: Logger) -> None:
    """Puts the reply at its presigned address. It never raises: the caller may be listening after all."""
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    body = json.dumps(reply).encode()
    problem = "no time left"
    for pause in PAUSES:
        left = ends - time.monotonic() - pause - 0.1
        if left <= 0:
            break
        time.sleep(pause)
        try:
            request = Request(url, body, {"Content-Type": "application/json"}, method="PUT")
            with urlopen(request, timeout=min(left, ATTEMPT_SECONDS)):
                return
        except (OSError, HTTPException, ValueError) as error:
            problem = str(error) if isinstance(error, OSError) else type(error).__name__  # the URL is a credential
    log.error("The reply could not be uploaded: %s", problem)
