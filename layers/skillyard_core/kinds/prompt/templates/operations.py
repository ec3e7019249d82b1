"""The filters, methods and operators that a template may use, each with what it costs before it runs.

A cost is a function of the arguments' weight and then of the arguments themselves, under the names that the operation
gives them. An operation whose time or result can outgrow its arguments must say so here.
"""

import json
import re
from collections.abc import Callable, Sized
from typing import Any

from jinja2 import Undefined

from skillyard_core.kinds.prompt.templates.budget import ITEM, STEP, check_bits

Cost = Callable[..., int]

_PLACEHOLDER = re.compile(r"%(?:\([^()]*+\))?+([-+ #0-9.*]*+)(\(?)")


def as_text(value: object) -> str:
    if value is None or isinstance(value, Undefined):
        return ""
    return value if isinstance(value, str) else to_json(value)


def to_json(value: object, indent: int | None = None) -> str:
    """Writes a value as plain JSON.

    Jinja's own filter escapes for HTML and sorts the keys, and a prompt wants neither.
    """
    return json.dumps(value, ensure_ascii=False, indent=indent, default=lambda _undefined: None)


def _linear(_weight: int, /, *_args: Any, **_kwargs: Any) -> int:
    return 0


def _by_word(weight: int, /, *_args: Any, **_kwargs: Any) -> int:
    return 10 * weight


def _by_item(_weight: int, value: object, /, *args: Any, **kwargs: Any) -> int:
    """Charges for each item, since an attribute's path or a filter's argument is read again for every one."""
    return _count(value) * (STEP + len(str([args, kwargs])))


def _count(value: object) -> int:
    return len(value) if isinstance(value, Sized) else 0


def _width(width: Any) -> int:
    return len(width) if isinstance(width, str) else abs(int(width or 0))


def _padded(_weight: int, _text: object, width: int = 80, _fill: str = " ") -> int:
    return _width(width)


def _stripped(weight: int, _text: object, chars: str | None = None) -> int:
    return weight * _count(chars) // ITEM


def _replaced(_weight: int, text: object, old: object, new: object, count: int | None = None) -> int:
    return str(text).count(str(old)) * len(str(new))


def _indented(_weight: int, text: object, width: int | str = 4, first: bool = False, blank: bool = False) -> int:
    return (len(str(text).splitlines()) + 1) * (_width(width) + ITEM)


def _wrapped(weight: int, text: str, width: int = 79) -> int:
    longest = max(map(len, re.split("[ \t\n]", text)))  # a word is copied again for each line that it fills
    return 10 * weight + weight // max(width, 1) * (STEP + longest // STEP)


def _joined(weight: int, value: object, d: object = "", attribute: object = None) -> int:
    return _by_item(weight, value, attribute) + _count(value) * len(str(d))


def _summed(weight: int, value: object, attribute: object = None, start: object = 0) -> int:
    return _by_item(weight, value, attribute) + (0 if isinstance(start, int | float) else weight * _count(value))


def _dumped(weight: int, value: object, indent: int | None = None) -> int:
    if indent is None:
        return 0
    padding = len(to_json(value, 1)) - len(to_json(value, 0))
    return 5 * weight + (padding + 1) * _width(indent)


def _rounded(_weight: int, _value: object, precision: int = 0, method: str = "common") -> int:
    check_bits(4 * abs(precision))
    return 0


def _formatted(weight: int, text: object, /, *_args: Any, **_kwargs: Any) -> int:
    pattern, cost = str(text), 0
    for sizes, unread in _PLACEHOLDER.findall(pattern):
        if "*" in sizes or unread:
            raise ValueError("a format takes its widths as digits, and no parentheses in a key")
        cost += STEP + max(weight - len(pattern), 0) + sum(map(int, re.findall("[0-9]+", sizes)))
    return cost


def _product(weight: int, left: Any, right: Any) -> int:
    times, repeated = (left, right) if isinstance(left, int) else (right, left)
    if not isinstance(times, int) or not isinstance(repeated, Sized):
        return 0
    return times * (len(repeated) if isinstance(repeated, str) else weight)


def _power(_weight: int, base: Any, exponent: Any) -> int:
    if isinstance(base, int) and isinstance(exponent, int):
        check_bits((base.bit_length() - 1) * exponent if base else 0)
    return 0


def _each(names: str, cost: Cost | None) -> dict[str, Any]:
    return dict.fromkeys(names.split(), cost)


# None marks an operation that takes the same time for a value of any size.
FILTERS: dict[str, Cost | None] = {
    **_each("count d default first last length", None),
    **_each("abs capitalize e escape filesizeformat float int lower safe string truncate upper", _linear),
    **_each("title urlencode wordcount", _by_word),
    **_each("dictsort items list map max min reject rejectattr reverse select selectattr sort unique", _by_item),
    "batch": lambda weight, value, linecount, fill_with=None: _by_item(weight, value) + ITEM * linecount,
    "center": _padded,
    "format": _formatted,
    "groupby": _by_item,
    "indent": _indented,
    "join": _joined,
    "replace": _replaced,
    "round": _rounded,
    "sum": _summed,
    "tojson": _dumped,
    "trim": _stripped,
    "wordwrap": _wrapped,
}
TESTS: dict[str, Cost | None] = {
    **_each("boolean defined false float integer iterable mapping none number sequence string true undefined", None),
    **_each("eq equalto ge greaterthan gt in le lessthan lower lt ne upper == != < <= > >=", _linear),
    **_each("divisibleby even odd", _formatted),  # they apply %, which formats when it is given text
}
METHODS: dict[type, dict[str, Cost | None]] = {
    str: {
        **_each("capitalize count find isdigit lower removeprefix removesuffix title upper", _linear),
        **_each("center ljust rjust zfill", _padded),
        **_each("lstrip rstrip strip", _stripped),
        **_each("endswith split splitlines startswith", _by_word),
        "join": lambda weight, separator, value: _joined(weight, value, separator),
        "replace": _replaced,
    },
    list: _each("count index", _linear),
    dict: {"get": None, **_each("items keys values", _linear)},
}
OPERATORS: dict[str, Cost] = {
    **_each("+ - / //", _linear),
    "%": _formatted,
    "*": _product,
    "**": _power,
}
