"""Turns what a worker and its children print into log lines."""

import codecs
from collections.abc import Callable

from skillyard._log import FIELD_CHARACTERS
from skillyard._redaction import Redactor


class Output:
    """Logs one stream by lines. It holds back what could start a secret, since one may span writes or lines."""

    def __init__(self, redactor: Redactor, emit: Callable[[str], None]) -> None:
        self._redactor = redactor
        self._emit = emit
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
        self._said = self._held = ""

    def feed(self, chunk: bytes) -> None:
        self._held += self._decoder.decode(chunk)
        cut = self._held.rfind("\n") + 1
        if len(self._held) - cut > FIELD_CHARACTERS + self._redactor.reach:
            self._release(len(self._held) - self._redactor.reach)
        elif cut:
            start = self._redactor.unfinished_start(self._said + self._held[:cut]) - len(self._said)
            self._release(self._held.rfind("\n", 0, max(0, start)) + 1)

    def finish(self) -> None:
        self._held += self._decoder.decode(b"", final=True)
        self._release(len(self._held))

    def _release(self, cut: int) -> None:
        """Logs what can no longer be part of a secret.

        The end of what was said is kept, since a secret's first few characters may have passed for a word's.
        """
        if not cut:
            return
        start, whole = len(self._said), self._said + self._held
        text = self._redactor.part(whole, start, start + cut)
        self._said, self._held = whole[max(0, start + cut - self._redactor.reach) : start + cut], self._held[cut:]
        for line in text.split("\n"):
            if line.strip():
                self._emit(line.removesuffix("\r"))
