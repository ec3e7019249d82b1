"""Frozen, keyword-only values. Importing and using `dataclasses` would be a quarter of a skill's cold start."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Self, dataclass_transform


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Record:
    """The base of such values. A subclass's annotations are its fields, and their values the defaults."""

    def __init__(self, **values: Any) -> None:
        kind = type(self)
        if unknown := values.keys() - kind.__annotations__.keys():
            raise TypeError(f"{kind.__name__} has no field {min(unknown)!r}")
        for name in kind.__annotations__:
            if name not in values and not hasattr(kind, name):
                raise TypeError(f"{kind.__name__} needs {name!r}")
            vars(self)[name] = values[name] if name in values else copy(getattr(kind, name))

    @classmethod
    def _received(cls, sent: Mapping[str, Any]) -> Self:
        """Makes one of another function's JSON, which may be a release ahead: fields that it lacks are left out."""
        known = {name: sent[name] for name in cls.__annotations__ if sent.get(name) is not None}
        return cls(**{name: tuple(value) if isinstance(value, list) else value for name, value in known.items()})

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is read-only")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items() if not name.startswith("_"))
        return f"{type(self).__name__}({fields})"
