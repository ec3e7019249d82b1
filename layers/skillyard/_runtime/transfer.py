"""Fetches a call's files and stores its result's, at the presigned addresses that came with it."""

import os
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from skillyard import _wire
from skillyard._files import File, UnfitFilesError

PAUSES = (0, 0.2, 1)
SILENCE_SECONDS = 10


def with_files(input: dict[str, Any], given: Sequence[_wire.GivenFile]) -> dict[str, Any]:
    """Puts a `File` in the place of each file's `url`."""
    for about in given:
        *steps, last = about["path"]
        holder: Any = input
        for step in steps:
            holder = holder[step]
        holder[last] = File._stored(about, partial(_exchange, f"{about['name']!r} could not be fetched", about["get"]))
    return input


def store(slots: Sequence[_wire.Slot], files: Sequence[File]) -> list[_wire.StoredFile]:
    """Posts each file to the slot of its own position."""
    if len(files) > len(slots):
        raise UnfitFilesError(
            "This call has no place for files. A preview returns none, and a skill that does must name File in its"
            " own code, which is how a deploy knows."
        )
    for slot, file in zip(slots, files, strict=False):
        boundary = os.urandom(16).hex()
        part = f'--{boundary}\r\nContent-Disposition: form-data; name="'
        fields = "".join(f'{part}{name}"\r\n\r\n{value}\r\n' for name, value in slot["fields"].items())
        body = [
            f'{fields}{part}file"; filename="file"\r\n\r\n'.encode(),
            file.content,
            f"\r\n--{boundary}--\r\n".encode(),
        ]
        headers = {
            "Content-Type": f"multipart/form-data; boundary={boundary}",
            "Content-Length": str(sum(map(len, body))),
        }
        _exchange(f"The skill did its work, but {file.name!r} could not be stored", slot["url"], body, headers)
    return [{"name": file.name, "media_type": file.media_type, "size": file.size} for file in files]


def _exchange(failure: str, url: str, body: list[bytes] | None = None, headers: dict[str, str] | None = None) -> bytes:
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.request import Request, urlopen

    for pause in PAUSES:
        time.sleep(pause)
        try:
            with urlopen(Request(url, body, headers or {}), timeout=SILENCE_SECONDS) as answer:
                return bytes(answer.read())
        except (OSError, HTTPException) as error:
            problem = str(error) if isinstance(error, OSError) else type(error).__name__  # the URL is a credential
            if isinstance(error, HTTPError) and error.code < 500:
                break
    raise OSError(f"{failure}: {problem}")
