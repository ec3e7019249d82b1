"""What of a skill is embedded, and how nearness in meaning joins the scores of words."""

import re
from collections.abc import Mapping

from skillyard_core.catalog.search import EXACT, QUERY_CHARACTERS, best_first
from skillyard_core.ids import digest_of

TEXT_CHARACTERS = 1_000

# Nearness is a cosine. These two were chosen on the odd half of ToolE, with the default model.
_WORDS_WEIGHT = 0.15  # what the best match by words gains; the others gain in proportion
_NEAR_ENOUGH = 0.25  # for a skill that shares no word with the query

# Among thousands of skills, many are near enough to any text by chance.
MOST_BY_MEANING_ALONE = 20

_NAME_BREAK = re.compile(r"[_-]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z](?!s\b)[a-z])|(?<=[A-Za-z]{3})(?=[0-9])")


def text_of(name: str, description: str, title: str | None = None) -> str:
    """A skill as the model reads it: its name as words, then its description."""
    heading = _NAME_BREAK.sub(" ", name) + (f" ({title})" if title else "")
    return f"{heading}: {description[:TEXT_CHARACTERS]}"[:TEXT_CHARACTERS]


def key_of(text: str) -> str:
    """Tells whether a vector is still that of a text, without keeping the text."""
    return digest_of(text)[:24]


def asked(query: str) -> str:
    return query[:QUERY_CHARACTERS].strip()


def fuse(words: Mapping[str, float], nearness: Mapping[str, float]) -> list[str]:
    """The names that match by words or are near enough, best first. An exact name stays first, and ties go by name.

    A match whose nearness is not known counts as just near enough.
    """
    best = max((score for score in words.values() if score < EXACT), default=1)
    fused = {name: near for name, near in nearness.items() if near >= _NEAR_ENOUGH}
    for name, score in words.items():
        fused[name] = score if score >= EXACT else nearness.get(name, _NEAR_ENOUGH) + _WORDS_WEIGHT * score / best
    return best_first(fused)
