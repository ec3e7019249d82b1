"""Shows the characters in a text that the eye would miss, or that would reorder their neighbours."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby

from markupsafe import Markup, escape

# Controls, format characters, Unicode's "default ignorable" and private ones, narrow spaces and blank letters.
_INVISIBLE = (
    r"\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u0600-\u0605\u061c\u06dd\u070f\u0890\u0891\u08e2\u115f\u1160\u17b4\u17b5"
    r"\u180b-\u180f\u2000-\u200f\u2028-\u202e\u205f-\u206f\u2800\u3164\ud800-\uf8ff\ufdd0-\ufdef\ufe00-\ufe0f\ufeff"
    r"\uffa0\ufff0-\ufffc\ufffe\uffff\U000110bd\U000110cd\U00013430-\U0001343f\U0001bca0-\U0001bca3"
    r"\U0001d173-\U0001d17a\U000e0000-\U0010ffff"
)
_STRETCH = re.compile(f"[{_INVISIBLE}]+")
_EMOJI = r"[\u203c\u2049\u2122\u2139\u2194-\u27bf\u2b05-\u2b55\U0001f000-\U0001faff]"
_JOINING = r"[\u0620-\u064a\u066e-\u06d3\u0900-\u0dff]"  # Persian and the Indic scripts are spelt with joiners
# One such character, in a place where it changes what is drawn.
_ORDINARY = re.compile(
    rf"\r(?=\n)|(?<={_EMOJI})(?:\ufe0f?\u200d(?={_EMOJI})|\ufe0f)|(?<=[0-9#*])\ufe0f(?=\u20e3)"
    rf"|(?<={_JOINING})[\u200c\u200d](?={_JOINING})"
)
_TAGS = range(0xE0020, 0xE007F)  # an invisible copy of ASCII, which models can read
_MOST_MARKS = 2_000


def _invisible_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yields the start and end of each stretch of invisible characters. The rest of this file asks only here."""
    for stretch in _STRETCH.finditer(text):
        ordinary = _ORDINARY.match(text, stretch.start())
        if ordinary is None or ordinary.end() != stretch.end():
            yield stretch.span()


def count_invisible(text: str) -> int:
    return sum(end - start for start, end in _invisible_spans(text))


def marked(text: str) -> Markup:
    """Returns HTML in which each invisible character is a label that no text can imitate."""
    if count_invisible(text) > _MOST_MARKS:
        return escape(spelled(text))
    parts, position = [], 0
    for start, end in _invisible_spans(text):
        parts += [escape(text[position:start]), *_marks(text[start:end])]
        position = end
    return Markup().join([*parts, text[position:]])


def spelled(text: str) -> str:
    """Spells out each invisible character as plain text, for where no markup can go, such as a title."""
    parts, position = [], 0
    for start, end in _invisible_spans(text):
        parts += [text[position:start], *(f"[{_code(character)}]" for character in text[start:end])]
        position = end
    return "".join([*parts, text[position:]])


def _marks(characters: str) -> list[Markup]:
    marks = []
    for character, group in groupby(characters, key=lambda c: None if ord(c) in _TAGS else c):
        same = list(group)
        if character is None:
            marks.append(_mark("hidden: " + "".join(chr(ord(tag) - 0xE0000) for tag in same), "tag characters"))
        else:
            times = f" ×{len(same)}" if len(same) > 1 else ""
            marks.append(_mark(_code(character) + times, unicodedata.name(character, "unprintable character").lower()))
    return marks


def _mark(label: str, name: str) -> Markup:
    return Markup('<mark class="unseen" dir="ltr" title="{}">{}</mark>').format(name, label)


def _code(character: str) -> str:
    return f"U+{ord(character):04X}"
