"""Checks JSON values against type annotations, for arguments, settings and messages."""

from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, is_typeddict

_HUGE = 2**53
_WORDS = {
    str: "text",
    int: "a whole number, 0 or more",
    float: "a number, 0 or more",
    bool: "true or false",
    dict: "a table of settings",
}


def without_none(shape: Any) -> Any:
    """The shape without its `| None`."""
    if get_origin(shape) in (Union, UnionType):
        (shape,) = (each for each in get_args(shape) if each is not NoneType)
    return shape


@cache
def origin_and_args(shape: Any) -> tuple[Any, tuple[Any, ...]]:
    """The kind of a shape and what is in its brackets: `list[str] | None` gives `list, (str,)`."""
    return get_origin(without_none(shape)) or without_none(shape), get_args(without_none(shape))


def matches(value: object, shape: Any) -> bool:
    """Every number that sage takes is a count or a duration, so none is negative."""
    if value is None:
        return NoneType in get_args(shape)
    origin, inner = origin_and_args(shape)
    if origin is Literal:
        return value in inner
    if origin is list:
        return isinstance(value, list) and all(matches(each, inner[0]) for each in value)
    if origin in (int, float):
        number = isinstance(value, (int, origin)) and not isinstance(value, bool)
        return number and 0 <= value < _HUGE  # type: ignore[operator]
    if is_typeddict(origin):
        return isinstance(value, dict) and value.keys() >= origin.__required_keys__
    return isinstance(value, origin)


def describe(shape: Any) -> str:
    origin, inner = origin_and_args(shape)
    if origin is Literal:
        return "one of " + ", ".join(inner)
    if origin is list:
        return f"a list, each item {describe(inner[0])}"
    if is_typeddict(origin):
        return f"a table with {', '.join(sorted(origin.__required_keys__))}"
    return _WORDS[origin]


def first_invalid(values: dict[str, Any], shapes: dict[str, Any]) -> tuple[str, str] | None:
    """The first key whose value has the wrong shape, and what it must be instead."""
    for key, shape in shapes.items():
        if key in values and not matches(values[key], shape):
            return key, describe(shape)
    return None
