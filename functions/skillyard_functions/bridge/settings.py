"""Puts the vault's values into a server's address, headers, arguments, files and fixed inputs."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import quote

from skillyard._redaction import Redactor
from skillyard_core.kinds.upstream.wire import SECRET_REFERENCE, TOKEN_REFERENCE, Connection

# A setting such as `true` or `eu-west-1` would be struck from every result that happens to hold it.
_ORDINARY = re.compile(r"[\w./-]{0,15}")
_IN_A_HEADER = re.compile(f"{SECRET_REFERENCE.pattern}|{TOKEN_REFERENCE.pattern}")
_SCHEME = re.compile(r"(?i)(?:bearer|basic|token) +(\S+)")
_JSON_CREDENTIAL = re.compile(r'(?i)"[^"]*(?:token|secret|password|key)"\s*:\s*"((?:[^"\\]|\\.){8,})"')


class Settings:
    """A server's settings with their secrets filled in. Two are equal unless a value or its holder differs."""

    def __init__(
        self,
        connection: Connection,
        read: Callable[[str], str],
        redactor: Redactor,
        tokens: Mapping[str, str] = {},
        holder: str | None = None,
    ) -> None:
        self.tokens, self._holder = tokens, holder
        redactor.add_tokens(tokens.values())
        secret = set(connection["secret_keys"])
        self._values = {key: read(key) for key in sorted(secret.union(connection["setting_keys"]))}
        for key, value in self._values.items():
            if key in secret or not _ORDINARY.fullmatch(value):
                for part in _parts_to_redact(value):
                    redactor.add(part)
        self._fixed = connection["fixed_inputs"]
        self.url = self._url(connection["url"] or "")
        self.headers = {name: self._header(value).strip() for name, value in connection["headers"].items()}
        self.args: list[str] = self._filled(connection["args"])
        self.env: dict[str, str] = self._filled(connection["env"])
        self.files: dict[str, str] = self._filled(connection["files"])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Settings) and vars(self) == vars(other)

    def fixed_inputs(self, is_text: Mapping[str, bool]) -> dict[str, Any]:
        """Returns the fixed inputs. The vault holds only text, so one of another type is read from its JSON."""
        inputs = {name: self._filled(self._fixed[name]) for name in is_text}
        as_json = [name for name, value in inputs.items() if isinstance(value, str) and not is_text[name]]
        return inputs | {name: _json_or_text(inputs[name]) for name in as_json}

    def _url(self, url: str) -> str:
        address, mark, query = url.partition("?")
        query = SECRET_REFERENCE.sub(lambda found: quote(self._values[found[1]].strip(), safe="%"), query)
        return self._text(address).strip() + mark + query

    def _header(self, text: str) -> str:
        """Fills in secrets and tokens in one pass, so that neither's value is taken for a reference."""
        return _IN_A_HEADER.sub(lambda found: self._values[found[1]] if found[1] else self.tokens[found[2]], text)

    def _text(self, text: str) -> str:
        return SECRET_REFERENCE.sub(lambda found: self._values[found[1]], text)

    def _filled(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._filled(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._filled(item) for item in value]
        return self._text(value) if isinstance(value, str) else value


def _parts_to_redact(value: str) -> Iterator[str]:
    """Yields a secret and the parts that a server may repeat: a token without `Bearer`, or one field of a file."""
    yield value
    if found := _SCHEME.fullmatch(value.strip()):
        yield found[1]
    for field in _JSON_CREDENTIAL.findall(value):
        yield str(_json_or_text(f'"{field}"'))


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
