"""Puts a call's request together: the operation's part, the API's own address and headers, and the body."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from urllib3.exceptions import LocationParseError
from urllib3.fields import RequestField
from urllib3.filepost import encode_multipart_formdata
from urllib3.util import Url, parse_url

from skillyard import File
from skillyard._runtime.transfer import with_files
from skillyard_core.kinds.api import styles
from skillyard_core.kinds.api.requests import fields_of, head_of
from skillyard_core.kinds.api.wire import BODY, Body, CallRequest
from skillyard_functions.api.exchange import Request, Unsent
from skillyard_functions.bridge.settings import Settings


def build(call: CallRequest, settings: Settings) -> Request:
    """The fixed inputs and the API's own headers go in last, so that nothing a caller sends can replace them."""
    operation, url = call["binding"]["operation"], _parsed(settings.url)
    fixed = settings.fixed_inputs(operation.get("fixed", {}))
    values = with_files(call["input"], call.get("files", ())) | fixed
    head = head_of(operation, values)
    base = quote(operation["base"], safe="/%:@") if "base" in operation else url.path or ""
    query = "&".join(filter(None, [*head.query, url.query]))
    own = {"User-Agent": "Skillyard", "Accept": f"{operation['accept']}, */*;q=0.1" if "accept" in operation else "*/*"}
    headers = {name.lower(): (name, value) for name, value in (own | head.headers | settings.headers).items()}
    if cookies := [*head.cookies, *headers.get("cookie", ())[1:]]:
        headers["cookie"] = "Cookie", "; ".join(cookies)
    content = None
    if described := operation.get("body"):
        in_body = {name: fixed[name] for name in described.get("fixed", ())}
        if in_body or values.get(BODY) is not None:
            media_type, content = _body(described, values.get(BODY, {}) | in_body if in_body else values[BODY])
            headers["content-type"] = "Content-Type", media_type
    for name, value in headers.values():
        if not (value.isascii() and value.isprintable()):
            raise Unsent(f"The secret in the header {name} holds a line break or a letter outside ASCII.")
    target = base.rstrip("/") + head.path + (f"?{query}" if query else "")
    return Request(url, operation["method"], target, dict(headers.values()), content)


def _parsed(address: str) -> Url:
    try:
        url = parse_url(address)
    except LocationParseError:
        url = Url()
    if url.scheme not in ("http", "https") or not url.host or url.auth:
        raise Unsent("With its secrets filled in, the API's url is not an address such as https://example.com/v1.")
    return url


def _body(body: Body, value: Any) -> tuple[str, bytes]:
    media_type = body["media_type"]
    match body["form"]:
        case "form":
            pairs = fields_of(body, value, styles.escaped)
            return media_type, "&".join(f"{styles.escaped(name)}={text}" for name, text in pairs).encode()
        case "multipart":
            content, with_boundary = encode_multipart_formdata(list(_parts(body, value)))
            return with_boundary.replace(
                "multipart/form-data", styles.bare(media_type).replace("*", "form-data")
            ), content
        case "file" if isinstance(value, File):
            return value.media_type if "*" in media_type else media_type, _content(value)
        case "json":
            return media_type, styles.as_json(value).encode()
    return "text/plain" if "*" in media_type else media_type, styles.as_text(value).encode()


def _parts(body: Body, fields: Mapping[str, Any]) -> Iterator[RequestField]:
    """Makes a part of each field, and of each item of a list unless that is one JSON document."""
    for name, value in fields.items():
        encoding = body.get("fields", {}).get(name, {})
        declared = encoding.get("media_type")
        items = value if isinstance(value, list) else [value]
        if any(isinstance(item, File) for item in items):
            yield from (_part(name, _content(file), declared or file.media_type, file.name) for file in items)
        elif "style" in encoding:
            yield from (_part(key, text.encode(), None) for key, text in fields_of(body, {name: value}, str))
        elif declared and styles.is_json(declared) and value is not None:
            yield _part(name, styles.as_json(value).encode(), declared)
        else:
            for item in (each for each in items if each is not None):
                nested = "application/json" if isinstance(item, dict | list) else None
                yield _part(name, styles.as_text(item).encode(), declared or nested)


def _part(name: str, content: bytes, media_type: str | None, filename: str | None = None) -> RequestField:
    part = RequestField(name, content, filename)
    part.make_multipart(content_type=media_type)
    return part


def _content(file: File) -> bytes:
    try:
        return file.content
    except OSError as error:
        raise Unsent(f"The file {error}.") from None
