"""Text in any script, cut into the words that search compares."""

import importlib
import importlib.util
import re
import sys
import unicodedata
from functools import cache, lru_cache
from itertools import pairwise
from types import ModuleType
from typing import Any

_LONGEST_WORD = 48

# English words that only hold a sentence together, and what its contractions leave behind.
_STOP_WORDS = """
    a an the this that these those some any each every either neither both all another other such
    i me my mine myself we us our ours ourselves you your yours yourself yourselves
    he him his himself she her hers herself it its itself they them their theirs themselves
    someone something anyone anything everyone everything
    who whom whose what which when where why how whether
    am is are was were be been being do does did doing have has had having
    can cannot could may might must shall should will would
    about above across after against along among around as at before below between by during for from in into
    of on onto over per through to toward towards under until upon via with within without
    and but or nor so yet if then than because although though while unless
    not no also just only very too quite rather really more most much many here there again
    please thanks hello hi hey
    s t d m ll re ve don doesn didn isn aren wasn weren haven hasn hadn couldn shouldn wouldn
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

# Scripts that put no space between words, or join particles to them.
_UNSPACED = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Myanmar, Khmer
    "\u3005\u3040-\u30ff\u31f0-\u31ff\uac00-\ud7a3"  # kana, Hangul
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # Han
)
_RUN = f"([{_UNSPACED}]+)|([^ {_UNSPACED}]+)"  # slow to compile, so that is left to the first search
_FIRST_HAN = "\u3400"  # of those scripts, only Hangul comes later

# Marks that writers leave out at will. In other scripts a mark is a vowel or makes another letter, and stays.
_OPTIONAL = re.compile(
    "[\u0300-\u036f"  # accents of Latin, Greek and Cyrillic
    "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670"  # Hebrew and Arabic pointing
    "\u00ad\u200c\u200d\u2060\ufe00-\ufe0f]"  # soft hyphens, joiners, variation selectors
)
_UNDECOMPOSED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe"})
_NOT_ALPHANUMERIC = re.compile(r"[^\w ]|_")
_LANGUAGE = re.compile(r"(?<=\b[CcFf])(?:\+\+|#)")  # C, C++ and C# are three words
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z](?!s\b)[a-z])|(?<=[A-Za-z]{3})(?=[0-9])")


def words(text: str) -> list[str]:
    """The words in order, without case or accents. `sendEmail` gives its parts and itself, as does `GitHub`."""
    found: list[str] = []
    for unspaced, spaced in re.findall(_RUN, _letters(text)):
        if unspaced:
            found += _grams(unspaced)
        else:
            parts = [spaced] if spaced.isalpha() and spaced.islower() else _HUMP.split(spaced)
            found += map(_fold, [*parts, spaced] if len(parts) > 1 else parts)
    return found


def joined(found: list[str]) -> list[str]:
    """Each two neighbours as one word, since `log in`, `e-mail` and `to-do` are also written that way."""
    return [pair for pair in map("".join, pairwise(found)) if pair.isascii()]


def name_key(text: str) -> str:
    """What all spellings of a name share: `send-email`, `SendEmail` and `send email` have one key."""
    return _letters(text).replace(" ", "").casefold()


@lru_cache(maxsize=32_768)
def stem(word: str) -> str:
    # A stemmer keeps state while it works, so threads cannot share one.
    return str(_english_stemmer()().stemWord(word)) if word.isascii() else word


def _letters(text: str) -> str:
    """The text with a space for everything that is no part of a word."""
    text = _LANGUAGE.sub(lambda match: "sharp " if match[0] == "#" else "pp ", text)
    if not text.isascii():
        # Decomposing would turn a symbol such as ™ into letters, glued to the word before it.
        text = "".join(" " if unicodedata.category(character)[0] == "S" else character for character in text)
        text = unicodedata.normalize("NFC", _OPTIONAL.sub("", unicodedata.normalize("NFKD", text)))
    return _NOT_ALPHANUMERIC.sub(lambda match: match[0] if unicodedata.category(match[0])[0] == "M" else " ", text)


def _fold(word: str) -> str:
    word = word[:_LONGEST_WORD].casefold()
    return word if word.isascii() else word.translate(_UNDECOMPOSED)


def _grams(run: str) -> list[str]:
    """Cuts unspaced text into overlapping pairs, which stand in for words.

    A Han or Hangul character may be one alone.
    """
    if len(run) == 1:
        return [run]
    return [*map("".join, pairwise(run)), *(character for character in run if character >= _FIRST_HAN)]


@cache
def _english_stemmer() -> Any:
    """Loads the English stemmer under another name, since importing `snowballstemmer` loads over thirty languages."""
    spec = importlib.util.find_spec("snowballstemmer")
    if spec is None:
        raise ModuleNotFoundError("Search needs the package snowballstemmer.")
    package = ModuleType("_skillyard_snowball")
    package.__path__ = list(spec.submodule_search_locations or ())
    sys.modules.setdefault(package.__name__, package)
    return importlib.import_module(f"{package.__name__}.english_stemmer").EnglishStemmer
