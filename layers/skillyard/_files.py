"""A file that a handler is given or hands back, and what any such file must be. Loaded with the first one."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from skillyard import _wire
from skillyard._redaction import Redactor

BINARY = "application/octet-stream"
NAME_BYTES = 255

# Controls, halves of surrogate pairs, and the marks that make `exe.csv` out of `vsc.exe`.
_UNSHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MEDIA_TYPE = re.compile(r"[a-z0-9][\w.+-]{0,126}/[a-z0-9][\w.+-]{0,126}", re.ASCII)
_OFFICE = "application/vnd.openxmlformats-officedocument."
# What only some releases of Python know.
_MEDIA_TYPES = {
    "docx": _OFFICE + "wordprocessingml.document",
    "gz": "application/gzip",
    "ics": "text/calendar",
    "jsonl": "application/jsonl",
    "md": "text/markdown",
    "pptx": _OFFICE + "presentationml.presentation",
    "webp": "image/webp",
    "xlsx": _OFFICE + "spreadsheetml.sheet",
    "yaml": "application/yaml",
    "yml": "application/yaml",
}


class File:
    """A file with a name. Text is kept as UTF-8. Without a `media_type`, the name's ending gives it."""

    def __init__(self, name: str, content: bytes | bytearray | memoryview | str, media_type: str | None = None) -> None:
        if fault := name_fault(name):
            raise ValueError(f"The name of a file {fault}.")
        if not isinstance(content, bytes | bytearray | memoryview | str):
            raise TypeError(f"The content of {name!r} must be bytes or text, not {type(content).__name__}.")
        self._name, self._media_type = name, media_type_of(name, media_type)
        data = content.encode() if isinstance(content, str) else bytes(content)
        self._size = len(data)
        self._read: Callable[[], bytes] = lambda: data

    @classmethod
    def _stored(cls, about: _wire.GivenFile, read: Callable[[], bytes]) -> "File":
        """Makes one whose content is fetched when it is first asked for."""
        file = cls(about["name"], b"", about["media_type"])
        file._size, file._read = about["size"], cache(read)
        return file

    @property
    def name(self) -> str:
        return self._name

    @property
    def media_type(self) -> str:
        return self._media_type

    @property
    def size(self) -> int:
        """In bytes."""
        return self._size

    @property
    def content(self) -> bytes:
        return self._read()

    def text(self, encoding: str = "utf-8-sig") -> str:
        """The content as text, without the byte order mark that a spreadsheet puts before it."""
        return self.content.decode(encoding)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, File) and repr(other) == repr(self) and other.content == self.content

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return f"File(name={self.name!r}, media_type={self.media_type!r}, size={self.size})"

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: object, _handler: object) -> Any:
        from skillyard._typed.files import core_schema

        return core_schema()

    @classmethod
    def __get_pydantic_json_schema__(cls, _schema: object, handler: Any) -> dict[str, Any]:
        if handler.mode == "serialization":
            return {"type": "string", "description": "The name of one of the result's files"}
        return {"type": "string", _wire.FILE_KEYWORD: True}


class UnfitFilesError(Exception):
    """Says why the files of a result cannot be handed on."""


def name_fault(name: object) -> str | None:
    """Says what is wrong with a file's name, in words that follow "The name"."""
    if not isinstance(name, str) or not name.strip(". "):
        return "must be text with more than dots and spaces"
    if "/" in name or "\\" in name:
        return "must have no path in it: give only what follows the last slash"
    if _UNSHOWABLE.search(name):
        return "must have no control characters"
    return f"takes at most {NAME_BYTES} bytes" if len(name.encode()) > NAME_BYTES else None


def media_type_of(name: str, given: object = None) -> str:
    """Gives the type that was stated, without its parameters, or else the one that the name's ending stands for."""
    if given is None:
        import mimetypes

        ending = name.rpartition(".")[2].lower() if "." in name else ""
        return _MEDIA_TYPES.get(ending) or mimetypes.types_map.get(f".{ending}", BINARY)
    bare = given.partition(";")[0].strip().lower() if isinstance(given, str) else ""
    if not _MEDIA_TYPE.fullmatch(bare):
        raise ValueError("A media type is written as text/csv is.")
    return bare


def ready(files: object, redactor: Redactor) -> list[File]:
    """Holds the files of a result to the limits, and takes secrets out of them. Raises `UnfitFilesError`."""
    if not isinstance(files, list | tuple) or not all(isinstance(file, File) for file in files):
        raise UnfitFilesError("The skill's files must be a list, each made with File(name, content).")
    if len(files) > _wire.MOST_FILES:
        raise UnfitFilesError(f"The skill returned {len(files)} files, and a result holds at most {_wire.MOST_FILES}.")
    redacted: dict[str, File] = {}
    for file in files:
        file = _within_limit(_redacted(_within_limit(file), redactor))
        if file.name in redacted:
            raise UnfitFilesError(f"The skill returned two files named {file.name!r}.")
        redacted[file.name] = file
    return list(redacted.values())


def _within_limit(file: File) -> File:
    if file.size > _wire.FILE_BYTES:
        most = _wire.FILE_BYTES // 2**20
        raise UnfitFilesError(f"The file {file.name!r} has {file.size:,} bytes, and a file holds at most {most} MiB.")
    return file


def _redacted(file: File, redactor: Redactor) -> File:
    if not redactor.reach:
        return file
    name, content = redactor.text(file.name), file.content
    read = content.decode("latin-1")  # a character for each byte, so all else stays as it was, in any encoding
    if (clean := redactor.text(read)) != read:
        if b"\0" in content:
            raise UnfitFilesError(f"The file {name!r} holds a secret, and is not text from which it could be cut.")
        content = clean.encode("latin-1")
    return File(name, content, file.media_type if redactor.text(file.media_type) == file.media_type else BINARY)
