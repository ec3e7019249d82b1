"""Takes the values of secrets out of text and JSON, and alters nothing else. Internal."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any

from skillyard import _wire

if TYPE_CHECKING:
    from skillyard._spellings import Spellings

MARK = "[REDACTED]"
_MOST_TOKENS = 32


class Redactor:
    """Removes each secret that it was told of. It forgets none, since a rotated one may still be valid."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: set[str] = set()
        self._tokens: list[str] = []
        self._spellings: Spellings | None = None
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str) -> None:
        from skillyard._spellings import Spellings

        if secret not in self._secrets:
            self._spellings = Spellings({*self._secrets, *self._tokens, secret})
            self._secrets.add(secret)

    def add_tokens(self, tokens: Collection[str]) -> None:
        """Adds a call's access tokens. Only the latest are kept, or a warm function would slow with each person."""
        known = set(self._tokens)
        self._tokens = [*[each for each in self._tokens if each not in tokens][-_MOST_TOKENS:], *tokens]
        if not known.issuperset(tokens):
            from skillyard._spellings import Spellings

            self._spellings = Spellings({*self._secrets, *self._tokens})

    def text(self, text: str) -> str:
        return self.part(text, 0, len(text))

    def part(self, text: str, start: int, end: int) -> str:
        """`text[start:end]`, also without its share of a secret that begins before it or ends after it."""
        pieces, done = [], start
        for first, last in self._spellings.spans(text) if self._spellings else ():
            if first < end and last > start:
                pieces += [text[done:first], MARK]
                done = last
        return "".join([*pieces, text[done:end]])

    @property
    def reach(self) -> int:
        """The most characters that one secret is taken to fill."""
        return self._spellings.reach if self._spellings else 0

    def value(self, value: Any) -> Any:
        """A JSON value with its strings and keys redacted, and any number that is itself a secret."""
        if self._spellings is None:
            return value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, dict):
            return self._object(value)
        return MARK if type(value) in (int, float) and str(value) in self._spellings.plain else value

    def result(self, result: _wire.Result) -> _wire.Result:
        redacted = result.copy()
        if "data" in result:
            redacted["data"] = self.value(result["data"])
        if "error" in result:
            redacted["error"] = self.text(result["error"])
        return redacted

    def unfinished_start(self, text: str) -> int:
        """Where a secret may begin that goes on after this text, or else the text's length."""
        return self._spellings.unfinished_start(text) if self._spellings else len(text)

    def _object(self, source: dict[str, Any]) -> dict[str, Any]:
        redacted: dict[str, Any] = {}
        for key, item in source.items():
            name = stem = self.text(key)
            copy = 1
            while name != key and (name in redacted or name in source):
                copy += 1
                name = f"{stem} ({copy})"
            redacted[name] = self.value(item)
        return redacted
