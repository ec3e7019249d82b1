"""Ranks skills for a query by BM25F, from an index that is built once at deploy."""

import json
import math
import sys
import zlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, chain, compress, islice
from typing import NamedTuple

from skillyard_core.catalog.words import STOP_WORDS, joined, name_key, stem, words
from skillyard_core.errors import Unavailable
from skillyard_core.skills.model import Skill

FORMAT = 1  # raise it when the layout changes, or the terms that a text gives

EXACT = sys.float_info.max  # the least score of a skill whose name is the query

QUERY_CHARACTERS = 1_000
FIELD_CHARACTERS = 4_000
PARAMETERS = 64
_PAIRED_WORDS = 32
_QUERY_POSTINGS = 50_000  # a query that reaches more loses its commonest words, which tell least

_K1, _B = 1.2, 0.75  # BM25's usual constants
_FIELD_WEIGHTS = (2.0, 1.0, 0.5, 0.25)  # name and title, description, parameters' names, their descriptions
_USUAL_LENGTHS = (3, 15, 3, 15)  # counted as one more skill, so that an empty catalog has averages too
_SCALE = 10_000  # weights are whole numbers, so that equal skills tie exactly
_PARTIAL = 0.5  # what a part of a word counts, against the whole
_PAIR_WEIGHT = 0.25  # for two words that stand together in both the query and the name
_SHORTEST_PART = 4
_LONGEST_ENDING = 3
_RELATIVES, _RELATIVES_SEEN = 16, 128

# No word holds these signs, so terms that start with one cannot be mistaken for words.
_NAME, _STOP, _PAIR = _SIGNS = "=", "~", "+"

_Texts = tuple[str, ...]  # a skill's name, then its fields
_Lengths = tuple[float, ...]  # each field's average number of words


class _Postings:
    """For each term, the skills that hold it and how much it weighs in each."""

    def __init__(self, names: list[str], terms: list[str], numbers: "array[int]") -> None:
        self.names = names
        self.terms = {term: number for number, term in enumerate(terms)}
        self.numbers = numbers  # where each term's row starts, then the rows: a skill, a weight, a skill, …
        self._spelled = "\n".join(["", *(term for term in terms if term[0] not in _SIGNS), ""])

    @classmethod
    def of(cls, weighed: Iterable[tuple[str, dict[str, int]]]) -> "_Postings":
        names: list[str] = []
        rows: defaultdict[str, list[int]] = defaultdict(list)
        for number, (name, weights) in enumerate(weighed):
            names.append(name)
            for term, weight in weights.items():
                rows[term] += number, weight
        starts = accumulate(map(len, rows.values()), initial=len(rows) + 1)
        return cls(names, list(rows), array("I", chain(starts, *rows.values())))

    def find(self, term: str) -> "_Rows":
        relatives = sorted({*islice(self._relatives(term), _RELATIVES_SEEN)} - {term})
        relatives.sort(key=lambda relative: abs(len(relative) - len(term)))
        return _Rows(self.row(term), [self.row(relative) for relative in relatives[:_RELATIVES]])

    def row(self, term: str) -> Sequence[int]:
        number = self.terms.get(term)
        return () if number is None else memoryview(self.numbers)[self.numbers[number] : self.numbers[number + 1]]

    def _relatives(self, term: str) -> Iterator[str]:
        """The words that begin or end this one, and those that hold it."""
        if len(term) < _SHORTEST_PART or term[0] in _SIGNS or term.isdigit():
            return
        for size in range(_SHORTEST_PART, len(term)):
            yield from (part for part in (term[:size], term[-size:]) if part in self.terms)
        # Only English has a stemmer, so a word of another script may differ in its ending.
        root = term if term.isascii() else term[: max(_SHORTEST_PART, len(term) - _LONGEST_ENDING)]
        end = 0
        while (at := self._spelled.find(root, end)) >= 0:
            end = self._spelled.index("\n", at)
            yield self._spelled[self._spelled.rindex("\n", 0, at) + 1 : end]


class _Rows(NamedTuple):
    """Where one term of a query is found: whole, and in related words, the closest first."""

    whole: Sequence[int]
    related: list[Sequence[int]]

    def size(self) -> int:
        return (len(self.whole) + sum(map(len, self.related))) // 2

    def weights(self) -> tuple[dict[int, int], dict[int, int]]:
        """Gives each skill the term's weight, and a skill without the term its closest relative's."""
        whole = dict(_entries(self.whole))
        partial = dict(chain.from_iterable(map(_entries, reversed(self.related))))
        for skill in partial.keys() & whole.keys():
            del partial[skill]
        return whole, partial


class Index:
    """A catalog's words. It never changes, so requests may share it."""

    def __init__(self, postings: _Postings, lengths: _Lengths) -> None:
        self._postings = postings
        self._lengths = lengths

    @classmethod
    def build(cls, skills: Iterable[Skill]) -> "Index":
        catalog = [(texts[0], _fields(texts)) for texts in sorted(map(_texts, skills))]
        lengths = tuple(
            _average([usual, *(_length(fields[number]) for _, fields in catalog)])
            for number, usual in enumerate(_USUAL_LENGTHS)
        )
        return cls(_Postings.of((name, _weigh(name, fields, lengths)) for name, fields in catalog), lengths)

    def dump(self) -> bytes:
        postings = self._postings
        head = {"format": FORMAT, "lengths": self._lengths, "names": postings.names, "terms": list(postings.terms)}
        return zlib.compress(json.dumps(head).encode() + b"\n" + _little_endian(postings.numbers[:]).tobytes())

    @classmethod
    def load(cls, data: bytes) -> "Index":
        try:
            line, _, body = zlib.decompress(data).partition(b"\n")
            head = json.loads(line)
        except (zlib.error, ValueError) as error:
            raise Unavailable("The search index is damaged. Deploy again to rebuild it.") from error
        if head["format"] != FORMAT:
            raise Unavailable(f"The search index has format {head['format']}, not {FORMAT}. Deploy again.")
        return cls(_Postings(head["names"], head["terms"], _little_endian(array("I", body))), tuple(head["lengths"]))

    def rank(self, query: str, extra: Iterable[Skill] = ()) -> list[str]:
        """The names of all skills that match, best first. `extra` are ranked as if they were in the index."""
        return best_first(self.scores(query, extra))

    def scores(self, query: str, extra: Iterable[Skill] = ()) -> dict[str, float]:
        """The score of each skill that matches, by its name."""
        query = query[:QUERY_CHARACTERS].strip()
        parts = self._postings, _extra_postings(tuple(map(_texts, extra)), self._lengths)
        key = name_key(query)
        best: dict[str, float] = {}
        for part, scores in zip(parts, _score(parts, _query_terms(query, parts)), strict=True):
            for skill, _ in _entries(part.row(_NAME + key) if key else ()):
                scores[skill] = math.inf if part.names[skill] == query else EXACT
            best.update(compress(zip(part.names, scores, strict=True), scores))
        return best


def best_first(scores: Mapping[str, float]) -> list[str]:
    """The names in order of score. Ties go by name."""
    return sorted(sorted(scores), key=scores.__getitem__, reverse=True)


def _score(parts: Sequence[_Postings], terms: list[str]) -> list[list[float]]:
    """Every skill's score, part by part. A term's rarity is counted over all parts, so they share one scale."""
    scores = [[0.0] * len(part.names) for part in parts]
    total = sum(map(len, scores))
    for found in _affordable([[part.find(term) for part in parts] for term in terms]):
        weights = [rows.weights() for rows in found]
        holders = sum(len(whole) for whole, _ in weights)
        rarity = _rarity(holders, total)
        partial_rarity = _PARTIAL * _rarity(holders + sum(len(partial) for _, partial in weights), total)
        for sums, (whole, partial) in zip(scores, weights, strict=True):
            for skill, weight in whole.items():
                sums[skill] += rarity * weight
            for skill, weight in partial.items():
                sums[skill] += partial_rarity * weight
    return scores


def _affordable(terms: list[list[_Rows]]) -> Iterator[list[_Rows]]:
    spent = 0
    for size, found in sorted(((sum(map(_Rows.size, found)), found) for found in terms), key=lambda sized: sized[0]):
        if size and spent < _QUERY_POSTINGS:
            spent += size
            yield found


def _rarity(holders: int, total: int) -> float:
    return math.log(1 + (total - holders + 0.5) / (holders + 0.5))


def _query_terms(query: str, parts: Sequence[_Postings]) -> list[str]:
    """Picks a query's terms.

    Stop words count only in a query that has nothing else, or beside their neighbour in a name.
    """
    found = words(query)
    telling = [word for word in found if word not in STOP_WORDS] or found
    pairs = joined(found[:_PAIRED_WORDS])
    compounds = [term for term in map(stem, pairs) if any(term in part.terms for part in parts)]
    return list(dict.fromkeys(chain(map(_term, telling), compounds, (_PAIR + pair for pair in pairs))))


def _term(word: str) -> str:
    return _STOP + word if word in STOP_WORDS else stem(word)


def _texts(skill: Skill) -> _Texts:
    properties = skill.input_schema.get("properties")
    parameters = dict(islice(properties.items(), PARAMETERS)) if isinstance(properties, dict) else {}
    notes = (str(schema.get("description") or "") for schema in parameters.values() if isinstance(schema, dict))
    fields = f"{skill.name} {skill.title or ''}", skill.description, " ".join(parameters), " ".join(notes)
    return skill.name, *(field[:FIELD_CHARACTERS] for field in fields)


def _fields(texts: _Texts) -> list[list[str]]:
    return [list(map(_term, words(text))) for text in texts[1:]]


def _length(terms: list[str]) -> int:
    return sum(term[0] != _STOP for term in terms)


def _average(lengths: list[int]) -> float:
    """Averages over the skills that have the field, or the few with parameters would seem to have very many."""
    return sum(lengths) / sum(map(bool, lengths))


def _weigh(name: str, fields: list[list[str]], lengths: _Lengths) -> dict[str, int]:
    counts: defaultdict[str, float] = defaultdict(float)
    for terms, weight, average in zip(fields, _FIELD_WEIGHTS, lengths, strict=True):
        each = weight / (1 - _B + _B * _length(terms) / average)
        for term, count in Counter(terms).items():
            counts[term] += each * count
    weights = {term: math.ceil(_SCALE * count / (count + _K1)) for term, count in counts.items()}
    pairs = {_PAIR + pair: round(_SCALE * _PAIR_WEIGHT) for pair in joined(words(name))}
    return {**weights, **pairs, _NAME + name_key(name): _SCALE}


# A caller's extra skills seldom change between requests, and built-ins are the same for everybody.
@lru_cache(maxsize=16)
def _extra_postings(skills: tuple[_Texts, ...], lengths: _Lengths) -> _Postings:
    return _Postings.of((texts[0], _extra_weights(texts, lengths)) for texts in skills)


@lru_cache(maxsize=1_024)
def _extra_weights(texts: _Texts, lengths: _Lengths) -> dict[str, int]:
    return _weigh(texts[0], _fields(texts), lengths)


def _entries(row: Sequence[int]) -> Iterator[tuple[int, int]]:
    return zip(row[::2], row[1::2], strict=True)


def _little_endian(numbers: "array[int]") -> "array[int]":
    if sys.byteorder == "big":
        numbers.byteswap()
    return numbers
