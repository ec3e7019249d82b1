"""Ids that sort by the time they were made, digests of values, and names that are cut to fit."""

import hashlib
import json
import re
import secrets
from datetime import datetime

_ID = re.compile(r"[a-z]{3}_([0-9a-f]{34})")


def new_id(prefix: str, now: datetime) -> str:
    return f"{prefix}_{int(now.timestamp() * 1_000_000):014x}{secrets.token_hex(10)}"


def first_id_at(moment: datetime) -> str:
    """An id that sorts before all that were made from this moment on, and after all earlier ones."""
    return f"any_{min(max(int(moment.timestamp() * 1_000_000), 0), 16**14 - 1):014x}{0:020}"


def position_of(id: str) -> str | None:
    """The part that orders ids of any prefix, or None for text that is no id."""
    match = _ID.fullmatch(id)
    return match[1] if match else None


def digest_of(value: object) -> str:
    """SHA-256 of a JSON value, whatever the order of its keys."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def fit_name(name: str, length: int) -> str:
    """Cut a long name, and end it in a hash so that two long names stay apart."""
    return name if len(name) <= length else f"{name[: length - 9]}_{digest_of(name)[:8]}"
