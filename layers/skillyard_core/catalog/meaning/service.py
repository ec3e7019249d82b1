"""Asks the embedder how near a query is to each skill. Whenever it cannot tell, words alone answer."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from itertools import chain, islice

from skillyard_core.catalog.meaning.model import MOST_BY_MEANING_ALONE, asked, fuse, key_of, text_of
from skillyard_core.catalog.meaning.store import Embedder
from skillyard_core.catalog.meaning.wire import SCALE, Reply, Request
from skillyard_core.catalog.views import SearchView
from skillyard_core.clock import Clock
from skillyard_core.deployment.model import Deployment, Vectors
from skillyard_core.errors import Unavailable
from skillyard_core.skills.model import CallerSkill, Entry, Skill
from skillyard_core.skills.store import Listings

log = logging.getLogger("skillyard.search")

_WAIT = timedelta(seconds=2)
_COLD_START = timedelta(seconds=15)
_REST = timedelta(seconds=10)  # after a failure, so that not every search waits for the next
_TEXTS_IN_A_SEARCH = 32
_REMEMBERED = 4_096


class Meanings:
    """Adds meaning to a search.

    The listed skills' vectors are in a file that the embedder reads. A caller's own travel with each request, so the
    embedder holds nothing of one caller when it serves the next.
    """

    def __init__(self, embedder: Embedder, listings: Listings, clock: Clock) -> None:
        self._embedder = embedder
        self._listings = listings
        self._clock = clock
        self._resting_until: datetime | None = None
        self._remembered: dict[str, str] = {}  # by label, for skills with no stored vector, such as the built-ins

    def rank(
        self, deployment: Deployment, query: str, words: Mapping[str, float], own: Collection[Skill]
    ) -> list[str] | None:
        """Names by words and meaning together, best first. None leaves it to the words."""
        vectors = deployment.whole_vectors
        if vectors is None or not asked(query):
            return None
        nearness = self._nearness(vectors, asked(query), own)
        return None if nearness is None else fuse(words, nearness)

    @staticmethod
    def trimmed(entries: Iterable[Entry], words: Collection[str]) -> Iterator[Entry]:
        """Leaves out all but the nearest of those that share no word with the query."""
        alone = 0
        for entry in entries:
            alone += entry.skill.name not in words
            if entry.skill.name in words or alone <= MOST_BY_MEANING_ALONE:
                yield entry

    def to_store(self, deployment: Deployment, name: str, description: str, stored: str) -> str:
        """The `vector` to keep with a caller's skill: the stored one while it fits. Empty if none can be had now."""
        text = text_of(name, description)
        if deployment.vectors and _vector_in(stored, _label(deployment.vectors.model, text)):
            return stored
        reply = self._ask({"texts": [text]})
        return _label(reply["model"], text) + reply["vectors"][0] if reply else ""

    def status(self, deployment: Deployment) -> SearchView:
        """Tries a search as a caller would, once the embedder has had time to start."""
        vectors, listing = deployment.vectors, deployment.published.listing
        try:
            if whole := deployment.whole_vectors:
                for wait in (_COLD_START, _WAIT):
                    self._embedder.ask({"query": "ready", "file": whole.file}, self._clock.now() + wait)
                return {"semantic": True, "ranking": "words_and_meaning", "reason": None}
            self._embedder.ask({}, self._clock.now() + _COLD_START)
            counted = vectors and vectors.listing == listing
            total = len(self._listings.get(listing))
            which = f"{vectors.missing:,} of {total:,} skills" if vectors and counted else "The latest skills"
            reason = f"{which} are not embedded yet. That goes on each minute."
        except Unavailable as error:
            reason = error.message
        return {"semantic": True, "ranking": "words", "reason": reason}

    def _nearness(self, vectors: Vectors, query: str, own: Collection[Skill]) -> dict[str, float] | None:
        kept: dict[str, str] = {}
        texts: dict[str, str] = {}
        for skill in own:
            label = _label(vectors.model, text := text_of(skill.name, skill.description, skill.title))
            stored = skill.vector if isinstance(skill, CallerSkill) else ""
            if vector := _vector_in(stored, label) or self._remembered.get(label):
                kept[skill.name] = vector
            elif len(texts) < _TEXTS_IN_A_SEARCH:
                texts[skill.name] = text
        reply = self._ask({"query": query, "file": vectors.file, "kept": [*kept.values()], "texts": [*texts.values()]})
        if reply is None:
            return None
        self._remember(zip((_label(vectors.model, text) for text in texts.values()), reply["vectors"], strict=True))
        names = chain(self._listings.get(vectors.listing), kept, texts)
        return {name: near / SCALE for name, near in zip(names, reply["nearness"], strict=True)}

    def _remember(self, vectors: Iterable[tuple[str, str]]) -> None:
        self._remembered.update(vectors)
        for oldest in list(islice(self._remembered, max(0, len(self._remembered) - _REMEMBERED))):
            del self._remembered[oldest]

    def _ask(self, request: Request) -> Reply | None:
        now = self._clock.now()
        if self._resting_until and now < self._resting_until:
            return None
        try:
            return self._embedder.ask(request, now + _WAIT)
        except Unavailable as error:
            log.warning("words alone answer", extra={"reason": error.message})
            self._resting_until = self._clock.now() + _REST
            return None


def _label(model: str, text: str) -> str:
    """What a stored vector starts with, so that one of another model or an earlier text is never used."""
    return f"{model}:{key_of(text)}:"


def _vector_in(stored: str, label: str) -> str:
    return stored.removeprefix(label) if stored.startswith(label) else ""
