"""What one rendering may spend. Work is counted, not timed, so the same call always ends the same way."""

from typing import Any, TypeVar

from jinja2 import TemplateRuntimeError, Undefined

from skillyard_core import limits

# Costs, where handling one character costs 1.
ITEM = 20
STEP = 50
_WORK = 20_000_000
NUMBER_BITS = 1024

_Value = TypeVar("_Value")


class Budget:
    def __init__(self) -> None:
        self._left = _WORK

    def spend(self, cost: int) -> bool:
        self._left -= max(cost, 0)
        if self._left < 0:
            raise TemplateRuntimeError("it does too much work; use shorter loops or smaller values")
        return True

    def weigh(self, value: object) -> int:
        """Pay for reading all of a value, and refuse any that is not plain data."""
        before = self._left
        waiting: list[Any] = [value]
        while waiting:
            item = waiting.pop()
            if isinstance(item, str):
                check_length(len(item))
                self.spend(len(item))
            elif isinstance(item, list | tuple | dict):
                self.spend(ITEM * len(item))
                waiting += [*item, *item.values()] if isinstance(item, dict) else item
            elif isinstance(item, int):
                check_bits(item.bit_length())
                self.spend(item.bit_length() // 3)
            elif not isinstance(item, float | Undefined | None):
                raise TemplateRuntimeError("only text, numbers, lists and objects are values; is a () missing?")
        return before - self._left

    def paid(self, value: _Value) -> _Value:
        self.spend(STEP)
        self.weigh(value)
        return value


def check_length(characters: int) -> None:
    if characters > limits.PROMPT_CHARACTERS:
        raise TemplateRuntimeError(f"it makes more than {limits.PROMPT_CHARACTERS:,} characters of text")


def check_bits(bits: int) -> None:
    if bits > NUMBER_BITS:
        raise TemplateRuntimeError(f"it uses a number of more than {NUMBER_BITS} bits")
