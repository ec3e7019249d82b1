"""Takes a `File` through pydantic, which sees only JSON: a mark stands for it coming in, and its name going out.

The files themselves travel beside that, in a list that is pydantic's `context`.
"""

from typing import Any

from pydantic_core import core_schema as schemas

from skillyard import _wire
from skillyard._files import File


def core_schema() -> Any:
    serialization = schemas.plain_serializer_function_ser_schema(_name, info_arg=True, when_used="json")
    return schemas.with_info_plain_validator_function(_file, serialization=serialization)


def _file(value: object, info: Any) -> File:
    if isinstance(value, dict) and _wire.FILE_KEYWORD in value and isinstance(info.context, list):
        value = info.context[value[_wire.FILE_KEYWORD]]
    if not isinstance(value, File):
        raise ValueError("must be a File")
    return value


def _name(file: File, info: Any) -> str:
    return handed_out(file, info.context if isinstance(info.context, list) else [])


def handed_out(file: object, files: list[File]) -> str:
    """Adds a file to a result's, and gives the name that stands for it in the data."""
    if not isinstance(file, File):  # pydantic tries each member of a union
        raise TypeError("must be a File")
    if all(file is not each for each in files):
        files.append(file)
    return file.name
