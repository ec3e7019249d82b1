"""Shows the characters in a text that the eye would miss, or that would reorder their neighbours."""

import unicodedata
from itertools import groupby

from markupsafe import Markup, escape

from skillyard._invisible import reveal, spans

_TAGS = range(0xE0020, 0xE007F)  # an invisible copy of ASCII, which models can read
_MOST_MARKS = 2_000


def count_invisible(text: str) -> int:
    return sum(end - start for start, end in spans(text))


def marked(text: str) -> Markup:
    """Returns HTML in which each invisible character is a label that no text can imitate."""
    if count_invisible(text) > _MOST_MARKS:
        return escape(spelled(text))
    parts, position = [], 0
    for start, end in spans(text):
        parts += [escape(text[position:start]), *_marks(text[start:end])]
        position = end
    return Markup().join([*parts, text[position:]])


def spelled(text: str) -> str:
    """Spells out each invisible character as plain text, for where no markup can go, such as a title."""
    return reveal(text, lambda character: f"[{_code(character)}]")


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
