"""Reads a typed function's signature, turns a call's input into its arguments, and what it returns into a result."""

import inspect
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import is_dataclass
from functools import cached_property, partial
from types import ModuleType, NoneType, SimpleNamespace, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, create_model
from pydantic_core import PydanticSerializationError
from typing_extensions import is_typeddict

from skillyard import _wire
from skillyard._context import SkillContext
from skillyard._execution import Code, Handler, Refusal
from skillyard._results import SkillResult, ok
from skillyard._typed import DefinitionError, marked

if TYPE_CHECKING:
    from skillyard._files import File

_EMPTY = inspect.Parameter.empty
_MOST_FAULTS = 20
_SIGNATURE = "__skillyard_signature__"


class Signature:
    """The skill of a handler's module. Raises `DefinitionError` if its function cannot be one."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        inner = inspect.unwrap(function)
        if inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
            raise DefinitionError("a skill gives one result, so it cannot yield; return a list")
        self._globals = getattr(inner, "__globals__", {})
        self.parameters = {each.name: each for each in _parameters(function) if not _is_context(each)}
        self.types = {name: self._type(each.annotation, name) for name, each in self.parameters.items()}
        kinds = list(self.types.values())
        # One model alone stands for the whole input. Otherwise each parameter is one input.
        self.whole = next(iter(self.types)) if len(kinds) == 1 and _has_fields(kinds[0]) else None

    @classmethod
    def of(cls, module: ModuleType) -> "Signature":
        """Reads a module's skill once, since building its validator takes longer than a call."""
        if _SIGNATURE not in vars(module):
            functions = marked(module)
            if len(functions) != 1:
                raise DefinitionError(
                    "a folder holds one skill; move each further function with @skill to a folder of its own"
                    if functions
                    else "@skill must stand above a function at the top level of handler.py, and any decorator "
                    "above it must use functools.wraps"
                )
            vars(module)[_SIGNATURE] = cls(functions[0])
        signature: Signature = vars(module)[_SIGNATURE]
        return signature

    @cached_property
    def inputs(self) -> TypeAdapter[Any]:
        if self.whole:
            return TypeAdapter(self.types[self.whole])
        # A field cannot be called `json` or `model_config`, which a parameter can.
        names = {f"f{index}": name for index, name in enumerate(self.parameters)}
        fields: dict[str, Any] = {field: self._field(name) for field, name in names.items()}
        config = ConfigDict(alias_generator=names.__getitem__)
        return TypeAdapter(create_model("Input", __config__=config, __module__=self.function.__module__, **fields))

    @cached_property
    def returns(self) -> Any:
        """The type of a success's data, which is `Any` if the signature does not say."""
        written = inspect.signature(self.function).return_annotation
        kind = Any if written is _EMPTY else self._type(written, "return")
        kinds = tuple(each for each in _members(kind) if each is not SkillResult)
        return Union[kinds] if kinds and kinds != (NoneType,) else Any  # noqa: UP007

    @cached_property
    def output(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.returns)

    def handler(self) -> Handler:
        self.inputs, self.output  # noqa: B018 (built now, in the time that loading has)
        return self._caller(self.function, {name: name for name in self.parameters}, "invalid_input", self.output)

    def preview(self, function: Callable[..., Any]) -> Handler:
        """Gives a preview the arguments that it names. A call that the skill would refuse is not put to anyone."""
        wanted = [each.name for each in _parameters(function) if not _is_context(each)]
        names = {wanted[0]: self.whole} if self.whole and len(wanted) == 1 else {name: name for name in wanted}
        if unknown := [name for name, own in names.items() if own not in self.parameters]:
            raise DefinitionError(f"preview takes {unknown[0]}, which the skill's function does not", "preview")
        return self._caller(function, names, "skill_failed", None)

    def _caller(
        self, function: Callable[..., Any], names: Mapping[str, str], refused: Code, output: TypeAdapter[Any] | None
    ) -> Handler:
        parameters = _parameters(function)
        positional = [each.name for each in parameters if each.kind is each.POSITIONAL_ONLY]

        def call(ctx: SkillContext, /, **fakes: object) -> object:
            values = self._arguments(ctx, refused)
            given = {each.name: values[names[each.name]] if each.name in names else ctx for each in parameters} | fakes
            returned = function(*[given.pop(name) for name in positional], **given)
            return _later(returned, output) if isinstance(returned, Awaitable) else _result(returned, output)

        return call

    def _arguments(self, ctx: SkillContext, refused: Code) -> dict[str, Any]:
        files: list[object] = []

        def mark(file: object) -> dict[str, int]:
            files.append(file)
            return {_wire.FILE_KEYWORD: len(files) - 1}

        try:
            # As JSON, in which even a strict model takes text for a date or an enum.
            value = self.inputs.validate_json(json.dumps(ctx.input, default=mark), context=files)
        except ValidationError as error:
            raise Refusal(refused, f"The input was refused, and nothing ran: {_faults(error, 'input')}") from None
        if self.whole:
            return {self.whole: value}
        return {name: getattr(value, f"f{index}") for index, name in enumerate(self.parameters)}

    def _field(self, name: str) -> tuple[Any, Any]:
        kind, default = self.types[name], self.parameters[name].default
        if get_origin(kind) is Annotated and isinstance(words := get_args(kind)[-1], str):
            kind = Annotated[kind, Field(description=words)]
        return kind, ... if default is _EMPTY else default

    def _type(self, written: object, name: str) -> Any:
        if written is _EMPTY:
            raise DefinitionError(f"{name} has no type; write one, as in `{name}: str`", name)
        holder = SimpleNamespace(__annotations__={name: written})
        try:
            return get_type_hints(holder, self._globals, include_extras=True)[name]
        except NameError as error:
            raise DefinitionError(
                f"{name}: {error}; import it at the top level, and not under TYPE_CHECKING", name
            ) from None


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Gives the parameters that get a value. One such as `_api="…"` keeps its default, unless a test fakes it."""
    parameters = inspect.signature(function).parameters.values()
    for each in parameters:
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            raise DefinitionError(f"{each} cannot be an input; name each one, or take a list or a dict", each.name)
    return [each for each in parameters if not (each.name.startswith("_") and each.default is not _EMPTY)]


def _is_context(parameter: inspect.Parameter) -> bool:
    """An annotation that is still text is not evaluated here, since `SkillContext` may be imported only for mypy."""
    kind = parameter.annotation
    if isinstance(kind, str) and kind.strip("'\"").removesuffix(" | None").rpartition(".")[2] == "SkillContext":
        return True
    return parameter.name in ("ctx", "_ctx") or any(each is SkillContext for each in _members(kind))


def _members(kind: object) -> tuple[Any, ...]:
    return get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)


def _has_fields(kind: Any) -> bool:
    if get_origin(kind) is Annotated:
        return _has_fields(get_args(kind)[0])
    if get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel):
        return not kind.__pydantic_root_model__
    return is_dataclass(kind) or is_typeddict(kind)


async def _later(pending: Awaitable[object], output: TypeAdapter[Any] | None) -> SkillResult:
    return _result(await pending, output)


def _result(returned: object, output: TypeAdapter[Any] | None) -> SkillResult:
    """Without an `output` it is a preview's, which has no type and names files without handing them out."""
    result = returned if isinstance(returned, SkillResult) else ok(returned)
    if not result.success:
        return result
    files = list(result.files)  # each `File` in the data joins them
    try:
        adapter = output or TypeAdapter(Any)
        checked = adapter.validate_python(result.data)
        # Not `dump_python`, which takes a fallback only from pydantic 2.11 on.
        data = adapter.serializer.to_python(
            checked, mode="json", by_alias=True, warnings="error", context=files, fallback=partial(_untyped, files)
        )
    except ValidationError as error:
        faults = _faults(error, "data")
        raise Refusal("invalid_result", f"The skill ran, but its result is not of its return type: {faults}") from None
    except (PydanticSerializationError, UnicodeError) as error:
        raise Refusal("invalid_result", f"The skill ran, but its result cannot be made JSON: {error}") from None
    return ok(data, files=files if output else result.files)


def _untyped(files: list["File"], value: object) -> str:
    """Takes a `File` where the type does not announce one, as in a plain dictionary."""
    from skillyard._typed.files import handed_out

    try:
        return handed_out(value, files)
    except TypeError:
        raise PydanticSerializationError(f"Unable to serialize unknown type: {type(value)}") from None


def _faults(error: ValidationError, whole: str) -> str:
    def place(steps: tuple[int | str, ...]) -> str:
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".") or whole

    faults = error.errors()[:_MOST_FAULTS]
    return "; ".join(f"{place(each['loc'])}: {each['msg'].removeprefix('Value error, ')}" for each in faults)
