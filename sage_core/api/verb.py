"""Declaring a verb.

A verb is a function `(caller, *, argument: Annotated[type, "what it is"] = default)` in
`verbs/<its name>.py`. The first line of its docstring says what it does, and its return type is
a TypedDict of `protocol`. Every door derives its flags and schemas from that.
"""

from collections.abc import Callable
from enum import Flag, auto
from typing import Any, Generic, Literal, NamedTuple, TypeVar, get_args, get_type_hints

Function = TypeVar("Function", bound=Callable[..., Any])

Target = Literal["agent", "agents", "task", "tasks", "request"]
"""The arguments that can name what a verb acts on."""

_COROUTINE = 0x80  # inspect.CO_COROUTINE, without the cost of importing inspect


class Right(Flag):
    """What a caller must be to the agents that a verb acts on."""

    SEE = auto()
    """They are in its projects. Every other right includes this one."""
    GOVERN = auto()
    """It is a person, or their ancestor."""
    COMMAND = auto()
    """It has all their permissions, since giving them work uses those."""
    PERSON = auto()
    """It is no model."""


class Argument(NamedTuple):
    name: str
    shape: Any
    help: str
    required: bool
    default: object


class Verb(Generic[Function]):
    def __init__(self, function: Function, targets: list[Target], needs: Right) -> None:
        self.function = function
        self.targets = targets
        self.needs = needs
        self.name = function.__name__
        self.summary = (function.__doc__ or "").partition("\n")[0]
        self.is_async = bool(function.__code__.co_flags & _COROUTINE)
        self.arguments = _arguments(function)

    @property
    def result(self) -> Any:
        """Its return type, which may be in quotes so as to spare the import of `results`."""
        from sage_core.protocol import results

        return get_type_hints(self.function, localns=vars(results) | {"results": results})["return"]


def verb(*, targets: list[Target], needs: Right) -> Callable[[Function], Verb[Function]]:
    """Neither has a default, so that no verb is left unguarded by an oversight."""
    return lambda function: Verb(function, targets, needs)


def _arguments(function: Callable[..., Any]) -> list[Argument]:
    defaults = function.__kwdefaults__ or {}
    arguments = []
    for name, annotation in function.__annotations__.items():
        if name not in ("caller", "return"):
            shape, about = get_args(annotation)
            arguments.append(Argument(name, shape, about, name not in defaults, defaults.get(name)))
    return arguments
