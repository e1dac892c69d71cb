"""Declaring a command, and reading its command line. A verb's flags come from its signature."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, NamedTuple, NoReturn

from sage_cli import values
from sage_core.api import dispatch
from sage_core.api.caller import Caller
from sage_core.api.client import Client
from sage_core.api.verb import Argument
from sage_core.base.errors import UsageError
from sage_core.base.json import Json
from sage_core.protocol import validate

_ALIASES = {
    "runtime": ["-r"],
    "model": ["-m"],
    "workdir": ["-C"],
    "permissions": ["-p"],
    "timeout": ["-t"],
    "limit": ["-n", "--lines"],
    "args": ["--arg"],
    "options": ["--option"],
    "attachments": ["--attach"],
}
_LITERAL = "\0"
"""Marks a word that only looks like a flag. No real argument can hold it."""


class Flag(NamedTuple):
    """A flag that belongs to the command and not to its verb."""

    names: tuple[str, ...]
    options: dict[str, Any]


def flag(*names: str, **options: Any) -> Flag:
    return Flag(names, options if "metavar" in options else {"action": "store_true"} | options)


class Command(NamedTuple):
    name: str
    run: Callable[["Invocation"], int | None]
    verb: str | None
    words: list[str]
    flags: tuple[Flag, ...]
    has_json: bool
    is_derived: bool = False

    @property
    def summary(self) -> str:
        return (self.run.__doc__ or "").partition("\n")[0]

    @property
    def topic(self) -> str:
        if self.is_derived:
            return "More"
        return (sys.modules[self.run.__module__].__doc__ or "").partition("\n")[0]

    @property
    def arguments(self) -> list[Argument]:
        return dispatch.describe(self.verb).arguments if self.verb else []

    def add_flags(self, parser: argparse.ArgumentParser) -> None:
        own = {name for each in self.flags for name in each.names}
        for argument in self.arguments:
            names = [f"--{argument.name.replace('_', '-')}", *_ALIASES.get(argument.name, [])]
            if names[0] not in own:
                shown = argument.name not in (word.strip("[].") for word in self.words)
                parser.add_argument(
                    *(name for name in names if name not in own),
                    dest=argument.name,
                    help=argument.help if shown else argparse.SUPPRESS,
                    **_parsing(argument),
                )
        for each in self.flags:
            parser.add_argument(*each.names, **each.options)
        if self.has_json:
            parser.add_argument("--json", action="store_true", help="Print the result as JSON.")


def command(
    words: str = "", *flags: Flag, verb: str | None = None, has_json: bool = True
) -> Callable[[Callable[["Invocation"], int | None]], Command]:
    """Make a function a command. Its docstring is the summary, and then the examples.

    `words` names what is typed without a flag, as in `agent [text...]`. A word that is named
    after an argument of the verb fills that argument.
    """
    return lambda run: Command(run.__name__, run, verb, words.split(), flags, has_json)


def command_for(verb: str) -> Command:
    """The command of a verb that has none written for it. It prints the result as JSON."""
    declared = dispatch.describe(verb)
    words = [
        f"{each.name}..." if each.name == "text" or _is_list(each) else each.name
        for each in declared.arguments
        if each.required
    ]

    def run(cli: Invocation) -> None:
        if not cli.printed_json(result := cli.call_verb()):
            print(json.dumps(result, ensure_ascii=sys.stdout.isatty(), indent=2))

    run.__doc__ = f"{declared.summary}\n\nsage {' '.join([verb, *map(str.upper, words)])}"
    return Command(verb, run, verb, words, (), has_json=True, is_derived=True)


class Invocation:
    """One use of a command: what was typed, who typed it, and how to answer."""

    def __init__(self, command: Command, argv: list[str]) -> None:
        self.command = command
        self.argv = argv

    @cached_property
    def options(self) -> argparse.Namespace:
        parser = _Parser(self.command)
        self.command.add_flags(parser)
        parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
        options = parser.parse_intermixed_args(_with_literals(self.argv))
        vars(options).update({key: _unmarked(value) for key, value in vars(options).items()})
        _place_words(parser, self.command.words, options)
        return options

    @cached_property
    def client(self) -> Client:
        client = Client.open("cli")
        client.pick_up_held()
        return client

    @property
    def caller(self) -> Caller:
        return self.client.caller

    @property
    def can_converse(self) -> bool:
        """Whether a person is at a terminal, with this command in its foreground."""
        if self.options.json or os.environ.get("TERM") == "dumb" or not sys.stdout.isatty():
            return False
        try:
            return os.tcgetpgrp(0) == os.getpgrp()
        except OSError:
            return False

    @staticmethod
    def arguments_of(verb: str) -> list[Argument]:
        return dispatch.describe(verb).arguments

    def call(self, verb: str, **arguments: object) -> Json:
        return self.client.call(verb, **arguments)

    def call_verb(self, **overrides: object) -> Json:
        """Call the command's own verb with what was typed."""
        assert self.command.verb
        typed = {each.name: getattr(self.options, each.name) for each in self.command.arguments}
        for name in typed.keys() & {"text", "instructions"} - overrides.keys():
            typed[name] = typed[name] and values.text(typed[name], self.client)
        if isinstance(pairs := typed.get("options"), list):
            typed["options"] = dict(pairs)
        return self.call(self.command.verb, **typed | overrides)

    def printed_json(self, result: object) -> bool:
        """With `--json`, print the result and tell the command that there is no more to show."""
        if self.options.json:
            print(json.dumps(result, ensure_ascii=sys.stdout.isatty()), flush=True)
        return bool(self.options.json)


class _Parser(argparse.ArgumentParser):
    def __init__(self, command: Command) -> None:
        examples = (command.run.__doc__ or "").strip().splitlines()[2:]
        super().__init__(
            prog=f"sage {command.name}",
            usage=" ".join(["%(prog)s", *map(str.upper, command.words), "[flags]"]),
            description=command.summary,
            epilog="\n".join(["examples:", *(f"  {line.strip()}" for line in examples)]),
            # A width of our own spares argparse the import that finds the terminal's.
            formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, 2, 28, 100),
            allow_abbrev=False,
        )

    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized"):
            message += " (put -- before a text that starts with a dash)"
        raise UsageError(f"{message}; see `{self.prog} --help`")


class _Joined(argparse.Action):
    """A flag that is given again adds to a text with commas."""

    def __call__(self, _: object, options: object, value: object, __: object = None) -> None:
        earlier = getattr(options, self.dest)
        setattr(options, self.dest, f"{earlier},{value}" if earlier else value)


def _is_list(argument: Argument) -> bool:
    return validate.origin_and_args(argument.shape)[0] is list


def _parsing(argument: Argument) -> dict[str, Any]:
    origin, inner = validate.origin_and_args(argument.shape)
    if origin is bool:
        action = argparse.BooleanOptionalAction if argument.default else "store_true"
        return {"action": action, "default": None}
    if origin is Literal:
        return {"choices": inner, "metavar": "|".join(inner)}
    if argument.name == "attachments":
        return {"action": "append", "type": values.attachment, "metavar": "FILE"}
    if argument.name == "fallback":
        return {"action": _Joined, "metavar": "RUNTIME"}
    if origin is list:
        return {"action": "append", "metavar": "ONE"}
    if origin is dict:
        return {"action": "append", "type": values.setting, "metavar": "KEY=VALUE"}
    if argument.name in ("timeout", "older_than", "since"):
        return {"type": values.duration, "metavar": "SECONDS"}
    return {"type": origin, "metavar": "N" if origin in (int, float) else argument.name.upper()}


def _with_literals(argv: list[str]) -> list[str]:
    """Mark what follows `--`, and any sentence that starts with a dash."""
    end = argv.index("--") if "--" in argv else len(argv)

    def is_sentence(word: str) -> bool:
        return word.startswith("-") and len(word.partition("=")[0].split()) > 1

    before = [_LITERAL + word if is_sentence(word) else word for word in argv[:end]]
    return before + [_LITERAL + word for word in argv[end + 1 :]]


def _unmarked(value: object) -> object:
    if isinstance(value, list):
        return [_unmarked(each) for each in value]
    return value.removeprefix(_LITERAL) if isinstance(value, str) else value


def _place_words(parser: _Parser, slots: list[str], options: argparse.Namespace) -> None:
    words: list[str] = options.words
    for slot in slots:
        name = slot.strip("[].")
        value = getattr(options, name, None)
        if value is None and words:
            taken = len(words) if "..." in slot else 1
            is_list = "..." in slot and name != "text"
            value = words[:taken] if is_list else " ".join(words[:taken])
            del words[:taken]
        if value is None and not slot.startswith("["):
            parser.error(f"{name.upper()} is missing")
        setattr(options, name, value)
    if words:
        parser.error(f"{words[0][:40]!r} is one word too many")
