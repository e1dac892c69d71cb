"""The one way into the operations: check the arguments, authorise, and call the verb.

A verb is a function `(caller, *, argument: Annotated[type, "what it is"] = default) -> Json`
whose docstring's first line says what it does. Doors derive their schemas from `describe`.
"""

import importlib
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple, get_args

from sage_core import shapes
from sage_core.caller import Caller
from sage_core.errors import SageError, UsageError, explain, suggest
from sage_core.events import Json
from sage_core.store.home import PERSON, Folder
from sage_core.store.task import Task
from sage_core.text import wellformed

_MODULES = {
    "create": ["create"],
    "send": ["send"],
    "wait": ["wait"],
    "watch": ["status", "peek", "result", "tasks", "trace", "usage"],
    "control": ["steer", "cancel", "retry", "start", "stop", "remove", "approve"],
    "upkeep": ["doctor", "clean"],
    "review": ["diff", "merge"],
    "timeline": ["history", "rewind", "fork"],
    "race": ["race"],
}
VERBS = {verb: module for module, verbs in _MODULES.items() for verb in verbs}

_ON_DESCENDANTS = {*_MODULES["control"], "merge", "rewind", "fork"}
"""An agent may use these only on its descendants."""
_GIVING_WORK = {"send", "steer", "retry", "start", "fork"}
_BY_PEOPLE = {"clean"}
_COROUTINE = 0x80  # inspect.CO_COROUTINE, without the cost of importing inspect


class Argument(NamedTuple):
    name: str
    shape: Any
    help: str
    required: bool
    default: object


class Verb(NamedTuple):
    name: str
    summary: str
    arguments: list[Argument]
    function: Callable[..., Any]

    @property
    def is_async(self) -> bool:
        return bool(self.function.__code__.co_flags & _COROUTINE)


@cache
def describe(name: str) -> Verb:
    if name not in VERBS:
        raise UsageError(f"there is no operation {name!r}; use one of {', '.join(VERBS)}")
    return verb_of(getattr(importlib.import_module(f"sage_core.verbs.{VERBS[name]}"), name))


def verb_of(function: Callable[..., Any]) -> Verb:
    defaults = function.__kwdefaults__ or {}
    arguments = [
        Argument(key, get_args(hint)[0], get_args(hint)[1], key not in defaults, defaults.get(key))
        for key, hint in function.__annotations__.items()
        if key not in ("caller", "return")
    ]
    return Verb(function.__name__, (function.__doc__ or "").partition("\n")[0], arguments, function)


def call(caller: Caller, name: str, arguments: Json) -> Json:
    """Run a verb from code that has no event loop. It fails only with a `SageError`."""
    verb = describe(name)
    if verb.is_async or caller.relay:
        import anyio

        return anyio.run(call_async, caller, name, arguments)
    try:
        return dict(verb.function(caller, **admitted(caller, verb, arguments)))
    except OSError as error:
        raise SageError(explain(error)) from error


async def call_async(caller: Caller, name: str, arguments: Json) -> Json:
    """Run a verb without blocking the loop. Cancelling leaves what it began to run its course."""
    import anyio

    if caller.relay:
        from sage_core import relay

        if (answer := await relay.forward(caller.relay, name, arguments)) is not None:
            return answer
        caller.relay = None
    verb = describe(name)
    if not verb.is_async:
        blocking = partial(call, caller, name, arguments)
        return await anyio.to_thread.run_sync(blocking, abandon_on_cancel=True)
    try:
        return dict(await verb.function(caller, **admitted(caller, verb, arguments)))
    except (OSError, ExceptionGroup) as error:
        raise SageError(explain(error)) from error


def admitted(caller: Caller, verb: Verb, arguments: Json) -> Json:
    """The arguments for a verb's function, if they fit it and the caller may make this call."""
    known = {each.name: each.shape for each in verb.arguments}
    given = {key: value for key, value in arguments.items() if value is not None}
    for key in given.keys() - known.keys():
        hint = suggest(key, list(known))
        raise UsageError(f"{verb.name} has no argument {key!r}{hint}; it takes {', '.join(known)}")
    for each in verb.arguments:
        if each.required and each.name not in given:
            raise UsageError(f"{verb.name} needs the argument {each.name}: {each.help}")
    if wrong := shapes.misfit(given, known):
        raise UsageError(f"the argument {wrong[0]} of {verb.name} must be {wrong[1]}")
    _authorise(caller, verb.name, given)
    return {key: wellformed(v) if isinstance(v, str) else v for key, v in given.items()}


def _authorise(caller: Caller, verb: str, arguments: Json) -> None:
    if verb in _BY_PEOPLE:
        caller.check_person(verb)
    if not (target := _target(caller, verb, arguments)):
        return
    caller.check_sees(target)
    if verb in _ON_DESCENDANTS and not caller.governs(target):
        raise SageError(
            f"{caller.agent} may {verb} only its own descendants, and {target.name} is not one; "
            "use `send` to ask it instead"
        )
    if verb in _GIVING_WORK:
        caller.check_commands(target)


def _target(caller: Caller, verb: str, arguments: Json) -> Folder | None:
    """The agent that a call is about."""
    home = caller.home
    if "agent" in arguments:
        name = arguments["agent"]
        to_person = verb == "send" and name in (PERSON, f".{PERSON}") and not home.find(name)
        return None if to_person else home.folder(name)
    if "task" in arguments:
        return Task.named(home, arguments["task"]).folder
    if "request" in arguments:
        from sage_core.store.approvals import owner

        return owner(home, arguments["request"])
    return None
