"""Checks JSON values against type annotations, for arguments, settings and messages."""

import math
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

_WORDS = {
    str: "text",
    int: "a whole number, 0 or more",
    float: "a number, 0 or more",
    bool: "true or false",
    dict: "a table of settings",
}


def bare(shape: Any) -> Any:
    """The shape without its `| None`."""
    if get_origin(shape) in (Union, UnionType):
        (shape,) = (each for each in get_args(shape) if each is not NoneType)
    return shape


def fits(value: object, shape: Any) -> bool:
    """Every number that sage takes is a count or a duration, so none is negative."""
    if value is None:
        return shape is not bare(shape)
    shape = bare(shape)
    origin = get_origin(shape) or shape
    if origin is Literal:
        return value in get_args(shape)
    if origin is list:
        return isinstance(value, list) and all(fits(each, get_args(shape)[0]) for each in value)
    if origin in (int, float):
        number = isinstance(value, (int, origin)) and not isinstance(value, bool)
        return number and 0 <= value < math.inf  # type: ignore[operator]
    return isinstance(value, origin)


def describe(shape: Any) -> str:
    shape = bare(shape)
    origin = get_origin(shape) or shape
    if origin is Literal:
        return "one of " + ", ".join(get_args(shape))
    if origin is list:
        return f"a list, each item {describe(get_args(shape)[0])}"
    return _WORDS[origin]


def misfit(values: dict[str, Any], shapes: dict[str, Any]) -> tuple[str, str] | None:
    """The first key whose value has the wrong shape, and what it must be instead."""
    for key, shape in shapes.items():
        if key in values and not fits(values[key], shape):
            return key, describe(shape)
    return None
