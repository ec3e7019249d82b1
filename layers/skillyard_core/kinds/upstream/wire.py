"""What a deploy tells the function of a server or an API about reaching it. Add keys, never change one."""

import re
from typing import Any, TypedDict

SECRET_REFERENCE = re.compile(r"\$\{secret:([A-Za-z0-9_]{1,128})\}")
TOKEN_REFERENCE = re.compile(r"\$\{token:([A-Za-z0-9_-]{1,32})\}")  # only in a header


class Connection(TypedDict):
    """How a server or an API is reached. Any text in it may refer to secrets; none holds a secret's value."""

    url: str | None
    headers: dict[str, str]
    args: list[str]
    env: dict[str, str]
    files: dict[str, str]
    fixed_inputs: dict[str, Any]
    secret_keys: list[str]  # always redacted
    setting_keys: list[str]  # also from the vault, but redacted only if they are too long to be ordinary words
