"""Keeps what was typed into a form whose sign-in had ended, and fills it in again after the next one.

It waits in a cookie, which outlasts a trip to the issuer, and which neither a link nor a log can carry. Only a form
that asks for it is kept, so that no secret is.
"""

import json
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress

from skillyard_functions.router.http import Request
from skillyard_functions.router.pages import cookies
from skillyard_functions.router.pages.requests import Form

_SECONDS = 900
_COOKIE_LENGTH = 3_900  # a browser drops a cookie that passes 4 KB
_TEXT_BYTES = 65_536


def keeping(request: Request) -> tuple[str, ...]:
    """Returns the cookie that keeps this form, if any. Of one that is too long, the reason alone may fit."""
    if request.headers.keys().isdisjoint(("sec-fetch-site", "origin")):
        return ()  # nothing shows that it came from our own page
    typed = Form.of(request).typed
    if not typed.get("keep"):
        return ()
    whole = {name: text for name, text in typed.items() if name not in ("form_token", "keep", "decision")}
    for fields in filter(None, (whole, {name: text for name, text in whole.items() if name == "reason" and text})):
        text = json.dumps([request.path, fields], ensure_ascii=False).encode()
        if len(text) <= _TEXT_BYTES and len(value := urlsafe_b64encode(zlib.compress(text))) <= _COOKIE_LENGTH:
            return (cookies.setting(request, cookies.DRAFT, value.decode(), _SECONDS),)
    return ()


def kept(request: Request) -> Form | None:
    """Returns the form that was kept for this page."""
    with suppress(ValueError, zlib.error):
        packed = urlsafe_b64decode(cookies.read(request, cookies.DRAFT))
        match json.loads(zlib.decompressobj().decompress(packed, _TEXT_BYTES)):
            case [request.path, dict() as fields]:
                return Form({name: str(text) for name, text in fields.items()}, restored=True)
    return None
