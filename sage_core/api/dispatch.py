"""The one way into the operations: check the arguments, authorise, and call the verb."""

import importlib
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from sage_core.api import verbs
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, Target, Verb
from sage_core.base import files
from sage_core.base.errors import Call, SageError, UsageError, as_sage_error, suggest
from sage_core.base.json import Json
from sage_core.base.text import wellformed
from sage_core.protocol import validate
from sage_core.store.home import AgentDir, Home
from sage_core.store.task import Task


@cache
def names() -> list[str]:
    """Every verb. Each is imported only when it is used, to keep the command line quick."""
    (folder,) = verbs.__path__
    modules = (name.removesuffix(".py") for name in files.names(folder) if name.endswith(".py"))
    return sorted(name for name in modules if not name.startswith("_"))


@cache
def describe(name: str) -> Verb[Any]:
    if name not in names():
        raise UsageError(f"there is no operation {name!r}", hint=f"use one of {', '.join(names())}")
    declared: Verb[Any] = getattr(importlib.import_module(f"{verbs.__name__}.{name}"), name)
    return declared


def call(caller: Caller, name: str, arguments: Json) -> Json:
    """Run a verb from code that has no event loop. It fails only with a `SageError`."""
    verb = describe(name)
    if verb.is_async or caller.relay:
        import anyio

        return anyio.run(call_async, caller, name, arguments)
    try:
        return dict(verb.function(caller, **admitted(caller, verb, arguments)))
    except OSError as error:
        raise as_sage_error(error) from error


async def call_async(caller: Caller, name: str, arguments: Json) -> Json:
    """Run a verb without blocking the loop. Cancelling leaves what it began to run its course."""
    import anyio

    if caller.relay:
        from sage_core.execution import relay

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
        raise as_sage_error(error) from error


def admitted(caller: Caller, verb: Verb[Any], arguments: Json) -> Json:
    """The arguments for a verb's function, if they fit it and the caller may make this call."""
    known = {each.name: each.shape for each in verb.arguments}
    given = {key: value for key, value in arguments.items() if value is not None}
    for key in given.keys() - known.keys():
        hint = suggest(key, list(known))
        raise UsageError(f"{verb.name} has no argument {key!r}{hint}; it takes {', '.join(known)}")
    for each in verb.arguments:
        if each.required and each.name not in given:
            raise UsageError(f"{verb.name} needs the argument {each.name}: {each.help}")
    if wrong := validate.first_invalid(given, known):
        raise UsageError(f"the argument {wrong[0]} of {verb.name} must be {wrong[1]}")
    _authorise(caller, verb, given)
    return {key: wellformed(v) if isinstance(v, str) else v for key, v in given.items()}


def _authorise(caller: Caller, verb: Verb[Any], arguments: Json) -> None:
    if Right.PERSON in verb.needs:
        caller.check_person(verb.name)
    for target in _targets(caller.home, verb, arguments):
        caller.check_sees(target)
        if Right.GOVERN in verb.needs and not caller.governs(target):
            raise SageError(
                f"{caller.agent} may {verb.name} only its own descendants, "
                f"and {target.name} is not one",
                code="forbidden",
                hint=["use ", Call("send"), " to ask it instead"],
            )
        if Right.COMMAND in verb.needs:
            caller.check_commands(target)


def _targets(home: Home, verb: Verb[Any], arguments: Json) -> Iterator[AgentDir]:
    """The agents that a call is about."""
    for kind in verb.targets:
        given = arguments.get(kind, [])
        for name in [given] if isinstance(given, str) else given:
            if verb.name == "send" and home.is_person(name):
                continue
            yield _owner(home, kind, name)


def _owner(home: Home, kind: Target, name: str) -> AgentDir:
    if kind in ("agent", "agents"):
        return home.folder(name)
    if kind in ("task", "tasks"):
        return Task.named(home, name).folder
    from sage_core.store import requests

    return requests.owner(home, name)
