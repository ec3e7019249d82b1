"""Mends a server's JSON on its way to the SDK, whose parser would drop a whole result for one odd value in it.

Half of a surrogate pair becomes U+FFFD. A number that JSON cannot carry, and whatever is nested too deep to be stored,
become their own text.
"""

import codecs
import json
import math
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import httpx2

from skillyard._json import MAX_DEPTH
from skillyard_core.limits import MIB

# The SDK's stdio client lets its caller choose only the encoding, so the mending is one.
STDIO_ENCODING = "skillyard_json_lines"
ANSWER_BYTES = 32 * MIB

_DEPTH = MAX_DEPTH + 1  # a result lies inside its message
_A_SURROGATE = re.compile(r"\\ud[89a-f]", re.IGNORECASE)
_ESCAPE = re.compile(r"\\(?:ud[89ab]\w\w\\ud[c-f]\w\w|(?P<half>ud[89a-f]\w\w)|.)", re.IGNORECASE)
_TOKEN = re.compile(
    r'"(?:[^"\\]++|\\.)*+"?|(?P<open>[\[{])|(?P<close>[\]}])'
    r"|(?P<number>-?Infinity|NaN|(?<![\w.+-])-?\d(?=[\d.]{200}|[\d.]*+[eE]\+?\d{3})[\d.eE+-]*+)",
    re.ASCII,
)
_LINE_END = re.compile(r"([\r\n])")


class TooLong(httpx2.ReadError):
    """A response has outgrown what a bridge reads."""


def mended(text: str) -> str:
    """Mends one message without parsing it, so that no depth can overflow a stack. Sound JSON stays as it is."""
    if _A_SURROGATE.search(text):
        text = _ESCAPE.sub(lambda found: "\ufffd" if found["half"] else found[0], text)
    pieces: list[str] = []
    done = depth = start = 0
    for token in _TOKEN.finditer(text):
        if token.lastgroup == "open":
            depth += 1
            start = token.start() if depth == _DEPTH + 1 else start
            continue
        if token.lastgroup == "close":
            depth -= 1
            if depth != _DEPTH:
                continue
        elif token.lastgroup == "number" and depth <= _DEPTH and not _is_finite(token[0]):
            start = token.start()
        else:
            continue
        pieces += [text[done:start], json.dumps(text[start : token.end()], ensure_ascii=False)]
        done = token.end()
    return "".join([*pieces, text[done:]])


def mend_response(response: httpx2.Response) -> None:
    """Makes a response that has not been read yet give its body mended, be it JSON or a stream of events."""
    sent = httpx2.Response(
        response.status_code, headers=response.headers.copy(), stream=response.stream, request=response.request
    )
    response.headers.pop("content-encoding", None)
    response.stream = _MendedBody(sent)


class _Lines(codecs.IncrementalDecoder):
    """Decodes UTF-8, and holds each line back until it is whole and can be mended."""

    def __init__(self, errors: str = "replace") -> None:
        super().__init__(errors)
        self._utf8 = codecs.getincrementaldecoder("utf-8")(errors)
        self._begun: list[str] = []

    def decode(self, input: Any, final: bool = False) -> str:
        *parts, rest = _LINE_END.split(self._utf8.decode(input, final))
        whole = []
        for text, end in zip(parts[::2], parts[1::2], strict=True):
            whole += [mended("".join([*self._begun, text])), end]
            self._begun.clear()
        self._begun.append(rest)
        return "".join([*whole, mended("".join(self._begun)) if final else ""])


class _MendedBody(httpx2.AsyncByteStream):
    def __init__(self, sent: httpx2.Response) -> None:
        self._sent = sent

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if self._sent.headers.get("content-type", "").lower().startswith("text/event-stream"):
            lines = _Lines()
            async for chunk in self._chunks():
                yield lines.decode(chunk).encode()
            yield lines.decode(b"", final=True).encode()
        else:
            yield mended(b"".join([chunk async for chunk in self._chunks()]).decode(errors="replace")).encode()

    async def aclose(self) -> None:
        await self._sent.aclose()

    async def _chunks(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._sent.aiter_bytes():
            if (size := size + len(chunk)) > ANSWER_BYTES:
                raise TooLong("The response is too long.")
            yield chunk


def _is_finite(number: str) -> bool:
    with suppress(ValueError):
        return math.isfinite(float(number))
    return False


def _codec(name: str) -> codecs.CodecInfo | None:
    if name != STDIO_ENCODING:
        return None
    utf8 = codecs.lookup("utf-8")
    return codecs.CodecInfo(utf8.encode, utf8.decode, incrementaldecoder=_Lines, name=name)


codecs.register(_codec)
