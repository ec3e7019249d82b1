"""Finds a secret in text, however it was escaped, encoded or wrapped. Internal, and loaded with the first secret.

Encodings, such as base64, are few, so each is searched for. Escapes can be mixed and nested in too many ways for
that, so the text is read again with its escapes undone, and again without its line breaks.
"""

import binascii
import json
import re
from base64 import b32encode, b64encode
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from urllib.parse import quote_plus

Span = tuple[int, int]

_NESTING = 4  # such as a URL in a JSON body in an exception's repr, on a page
# A shorter derived spelling could be ordinary text. Base64 looks least like it.
_SHORTEST_BASE64, _SHORTEST = 8, 12
_SHORTEST_START = 4  # or many an ordinary line would end like the start of a wrapped secret
_WINDOW = 65_536  # characters that are read at once, so that memory does not grow with the text

_ESCAPE = re.compile(
    r"""( %(?:u[0-9A-Fa-f]{2})?[0-9A-Fa-f]{2}
    | \\(?: u[Dd][89ABab][0-9A-Fa-f]{2}\\u[Dd][C-Fc-f][0-9A-Fa-f]{2}
          | u[0-9A-Fa-f]{4} | U00[01][0-9A-Fa-f]{5} | x[0-9A-Fa-f]{2} | [0-3][0-7]{2} | [bfnrt] | [^0-9A-Za-z] )
    | &(?: \#[0-9]{1,7} | \#[Xx][0-9A-Fa-f]{1,6} | [A-Za-z][0-9A-Za-z]{1,30} ); )""",
    re.VERBOSE,
)
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
# What wrapping puts between the pieces: white space, quotes and margins; mail's soft line break, and the b of bytes.
_GAP_CHARACTERS = " \t\r\n'\",:>|#"
_GAP_MARK = re.compile(r"""=(?=\r?\n)|b(?<=\sb)(?=['"])""")
_GAP = re.compile(f"(?:[{_GAP_CHARACTERS}]|{_GAP_MARK.pattern})++")


class Spellings:
    """All the ways in which these secrets are recognised. Time is linear in the text, for each secret."""

    def __init__(self, secrets: Iterable[str]) -> None:
        values = {value for secret in secrets for value in (secret, secret.strip()) if value.strip()}
        self.plain = {form for value in values for form in _plain(value)}
        self._wrapped = {form for value in values for form in _wrappable(value)}
        lengths = [len(form) for form in self.plain | self._wrapped]
        self._shortest = min(lengths, default=0)
        # The most text that one secret is taken to fill. Its longest form has two characters for each byte.
        self.reach = 8 * max(lengths, default=0) + 256

    def spans(self, text: str) -> list[Span]:
        """Where secrets are, in order. Those that overlap are joined."""
        if len(text) < self._shortest:
            return []
        step, found = max(_WINDOW, 4 * self.reach), []
        for offset in range(0, len(text), step):
            for reading, forms in self._readings(text[offset : offset + step + self.reach]):
                for form in forms:
                    if form in reading.text:
                        spans = (reading.original(*span) for span in _occurrences(form, reading.text))
                        found += [(offset + start, offset + end) for start, end in spans]
        joined: list[Span] = []
        for start, end in sorted(found):
            if joined and start < joined[-1][1]:
                joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
            else:
                joined.append((start, end))
        return joined

    def unfinished_start(self, text: str) -> int:
        """Where a secret may begin that goes on after this text, or else the text's length."""
        offset, first = max(0, len(text) - self.reach), len(text)
        for reading, forms in self._readings(text[offset:]):
            for form in forms:
                start = _start_at_end(form, reading.text, 1 if forms is self.plain else _SHORTEST_START)
                if start >= 0:
                    first = min(first, offset + reading.original(start, start + 1)[0])
        return first

    def _readings(self, text: str) -> Iterator[tuple["_Reading", set[str]]]:
        for reading in _unescaped(text):
            yield reading, self.plain
            yield _Reading(_without_gaps(reading.text), (reading, _GAP, lambda _: "")), self._wrapped


class _Reading:
    """A text, made from another by replacing a pattern's matches. The way back is worked out only for a find."""

    def __init__(self, text: str, made: "tuple[_Reading, re.Pattern[str], Callable[[str], str]] | None" = None) -> None:
        self.text, self._made = text, made

    def original(self, start: int, end: int) -> Span:
        """The part of the very first text that this part stands for."""
        if self._made is None:
            return start, end
        return self._made[0].original(self._source(start)[0], self._source(end - 1)[1])

    def _source(self, index: int) -> Span:
        _, end, source = self._changes[bisect_right(self._changes, index, key=lambda change: change[0]) - 1]
        at = source[1] + index - end
        return source if index < end else (at, at + 1)

    @cached_property
    def _changes(self) -> list[tuple[int, int, Span]]:
        """Where each replacement starts and ends in this text, and what it replaced."""
        assert self._made
        source, pattern, replace = self._made
        changes = [(0, 0, (0, 0))]
        for match in pattern.finditer(source.text):
            start = changes[-1][1] + match.start() - changes[-1][2][1]
            changes.append((start, start + len(replace(match[0])), match.span()))
        return changes


def _unescaped(text: str) -> Iterator[_Reading]:
    """The text, and then what it is with one level of escapes after another undone."""
    yield (reading := _Reading(text))
    for _ in range(_NESTING):
        pieces = _ESCAPE.split(reading.text)
        pieces[1::2] = map(_unescape, pieces[1::2])
        if (undone := "".join(pieces)) == reading.text:
            return
        yield (reading := _Reading(undone, (reading, _ESCAPE, _unescape)))


def _without_gaps(text: str) -> str:
    """What `_GAP.sub` gives, in a fraction of its time."""
    data = _GAP_MARK.sub("", text).encode(errors="surrogatepass")
    return data.translate(None, _GAP_CHARACTERS.encode()).decode(errors="surrogatepass")


@lru_cache(maxsize=4096)
def _unescape(escape: str) -> str:
    """Undoes one escape.

    An escaped byte becomes the character with its number. `_plain` spells a secret that way too.
    """
    if escape[0] == "%":
        return chr(int(escape.lstrip("%u"), 16))
    if escape[0] == "&" and escape[1] != "#":
        from html.entities import html5

        return html5.get(escape[1:], escape)
    if escape[0] == "&":
        number = int(escape[3:-1], 16) if escape[2] in "Xx" else int(escape[2:-1])
    elif len(escape) == 2:
        return _CONTROLS.get(escape[1], escape[1])
    elif escape[1] == "u":
        return str(json.loads(f'"{escape}"'))
    else:
        number = int(escape[2:], 16) if escape[1] in "Ux" else int(escape[1:], 8)
    return chr(number) if number <= 0x10FFFF else escape


def _plain(secret: str) -> set[str]:
    """Spells a secret as it may stand in an unescaped text, where what looks like an escape in it is undone too."""
    spelled = {secret, _bytes(secret).decode("latin-1")}
    spelled |= {form.replace(" ", "+") for form in spelled}
    undone = {reading.text for form in spelled for reading in _unescaped(form)}
    in_quotes = {json.dumps(secret)[1:-1], repr(secret)[1:-1]}  # these hold even where undoing goes too far
    return spelled | in_quotes | {form for form in undone if len(form) >= min(len(secret), _SHORTEST_BASE64)}


def _wrappable(secret: str) -> set[str]:
    """The forms that are looked for with their gaps closed."""
    raw = _bytes(secret)
    inside = {raw, json.dumps(secret)[1:-1].encode(), quote_plus(raw).encode()}  # as in a JWT, or OAuth's Basic header
    base64 = {form for each in inside for form in _at_every_offset(each, b64encode, 3, 6)}
    # The alphabet for URLs, and the usual one after a form's decoder has made spaces of its plus signs.
    base64 |= {form.translate(other) for form in base64 for other in ({43: "-", 47: "_"}, {43: ""})}
    cased = {raw.hex().upper(), *_at_every_offset(raw, b32encode, 5, 5)}
    others = {*_plain(secret), binascii.b2a_qp(raw).decode(), *cased, *(form.lower() for form in cased)}
    closed = set(map(_without_gaps, others))
    return {form for form in closed if len(form) >= _SHORTEST} | {
        form for form in base64 if len(form) >= _SHORTEST_BASE64
    }


def _at_every_offset(raw: bytes, encode: Callable[[bytes], bytes], block: int, bits: int) -> Iterator[str]:
    """The secret encoded alone, and the characters that it alone decides inside longer data such as `user:secret`."""
    alone = encode(raw).decode()
    yield from (alone, alone.rstrip("="))
    for offset in range(block):
        yield encode(bytes(offset) + raw).decode()[-(-offset * 8 // bits) : (offset + len(raw)) * 8 // bits]


def _bytes(secret: str) -> bytes:
    return secret.encode(errors="backslashreplace")


def _occurrences(form: str, text: str) -> Iterator[Span]:
    """Finds enough occurrences to cover all: of those that overlap one, only the last."""
    start, size = text.find(form), len(form)
    while start >= 0:
        yield start, start + size
        overlapping = text.rfind(form, start + 1, start + 2 * size - 1)
        start = overlapping if overlapping >= 0 else text.find(form, start + size)


def _start_at_end(form: str, text: str, shortest: int) -> int:
    """Where the text's longest end begins that is a start of the form, but not all of it. -1 if there is none."""
    start = text.find(form[:shortest], max(0, len(text) - len(form) + 1))
    while start >= 0 and not form.startswith(text[start:]):
        start = text.find(form[:shortest], start + 1)
    return start
