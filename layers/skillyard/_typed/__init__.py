"""Skills that are one typed function. Only a handler that names `skill` imports this, and pydantic after it."""

from collections.abc import Callable, Iterable, Mapping
from types import ModuleType
from typing import Any, Literal, TypeVar, overload

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Risk = Literal["none", "low", "medium", "high", "critical"] | int

# The function's attribute that holds the decorator's arguments. `functools.wraps` hands it on to a wrapper.
OPTIONS = "__skillyard_options__"


class DefinitionError(Exception):
    """A function cannot be a skill as it is written. `parameter` says where, if one is to blame."""

    def __init__(self, message: str, parameter: str = "") -> None:
        super().__init__(message)
        self.parameter = parameter


@overload
def skill(function: _Function, /) -> _Function: ...


@overload
def skill(
    *,
    name: str = ...,
    description: str = ...,
    version: str = ...,
    risk: _Risk = ...,
    action_risk: _Risk = ...,
    sensitivity: Literal["normal", "elevated"] = ...,
    secrets: Iterable[str] = ...,
    requires_secrets: Iterable[str] = ...,
    install: Mapping[str, Iterable[str]] = ...,
    permissions: Iterable[str] = ...,
    connections: Iterable[str] = ...,
    allowed_callers: Iterable[str] = ...,
    timeout: int = ...,
) -> Callable[[_Function], _Function]: ...


def skill(function: Any = None, /, **options: Any) -> Any:
    """Makes a function of `handler.py` its folder's skill, in place of a manifest, whose fields it takes.

    The parameters are the inputs, the return type is the output, and the docstring is the description. `risk` is
    `high` unless it is given, and `timeout` is in milliseconds. The function stays one that you can call yourself.
    """

    def mark(function: Any) -> Any:
        if isinstance(function, type) or not callable(function):
            raise TypeError('@skill goes above a function, and takes only keywords, as in @skill(risk="low")')
        setattr(function, OPTIONS, {key: _plain(value) for key, value in options.items() if value is not None})
        return function

    return mark if function is None else mark(function)


def marked(module: ModuleType) -> list[Callable[..., Any]]:
    """Gives the functions that a module itself defines under `@skill`."""
    own = (value for value in vars(module).values() if callable(value) and OPTIONS in getattr(value, "__dict__", ()))
    return list({id(value): value for value in own if value.__module__ == module.__name__}.values())


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(value)
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else value
