"""Rules, which let commands run unasked.

A rule is the first words of a command, such as `git status`, or several of those with `;` between
them. One that starts with `exactly: ` is a whole command line, and covers nothing else.
"""

import os
import re
from collections.abc import Sequence

EXACTLY = "exactly: "

_SEPARATORS = ";&|\n"
_HARMLESS_REDIRECT = r"(?<=\s)(?:[12]?>&[12]|[12&]?> ?/dev/null)(?=\s|$)"
_OPAQUE = r"`|\$[({\['\"]|\\\n|(?:^|[\s;&|])#"

_DESTROYS = """rm rmdir unlink shred trash mv cp ln dd install truncate tee rsync scp chmod chown
chgrp mkfs kill pkill killall sed tar zip unzip gzip patch curl wget psql mysql sqlite redis-cli"""
_RUNS_ANOTHER = """sh bash zsh dash ksh fish pwsh busybox eval exec source . command builtin trap
alias export env sudo doas su chroot ssh xargs parallel find fd watch time timeout nice ionice nohup
setsid stdbuf flock strace gdb script tmux screen awk gawk python pypy node deno bun perl ruby php
lua npx bunx pnpx uvx pipx docker podman kubectl ! { if then elif else while until for do"""
_RISKY_PROGRAMS = frozenset(f"{_DESTROYS} {_RUNS_ANOTHER}".split())
_RISKY_WORDS = frozenset(
    {"run", "exec", "x", "dlx", "install", "add", "publish", "apply"}
    | {"rm", "remove", "delete", "destroy", "drop", "prune", "purge", "uninstall"}
)
"""The subcommands with which any program does the same."""
_GENTLE_GIT = ("status", "diff", "log", "show", "blame", "ls-files", "rev-parse", "add", "commit")


def covers(rules: Sequence[str], command: str) -> bool:
    """Whether a command is one of the exact rules, or each of its parts starts with another."""
    if EXACTLY + command.strip(" \n") in rules:
        return True
    prefixes = [words for rule in rules if not rule.startswith(EXACTLY) for words in parts(rule)]
    commands = parts(command)
    return bool(commands) and all(
        any(words[: len(prefix)] == prefix for prefix in prefixes) for words in commands
    )


def includes(rules: Sequence[str], other: str) -> bool:
    """Whether the rules cover all that another rule does."""
    if other.startswith(EXACTLY):
        return covers(rules, other.removeprefix(EXACTLY))
    return covers([rule for rule in rules if not rule.startswith(EXACTLY)], other)


def rule_for(command: str) -> str | None:
    """The rule that allows a command for good. Only a plain command has one.

    With further arguments, a command that destroys or runs another is a different deed.
    """
    import shlex

    commands = parts(command)
    if any(map(_is_risky, commands)):
        return EXACTLY + command.strip(" \n")
    return "; ".join(map(shlex.join, commands)) or None


def split(rule: str) -> list[str]:
    """A rule as one for each of its commands."""
    import shlex

    return [rule] if rule.startswith(EXACTLY) else list(map(shlex.join, parts(rule)))


def parts(command: str) -> list[list[str]]:
    """The words of each simple command in a line, or none if it could hide another.

    Substitutions, subshells, comments and redirections into files all count as hiding.
    """
    import shlex

    if re.search(_OPAQUE, command):
        return []
    lexer = shlex.shlex(
        re.sub(_HARMLESS_REDIRECT, "", command), posix=True, punctuation_chars=_SEPARATORS + "<>()"
    )
    lexer.whitespace, lexer.commenters, lexer.whitespace_split = " \t", "", True
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if not word or word.strip(lexer.punctuation_chars):
                commands[-1].append(word)
            elif word.strip(_SEPARATORS):
                return []
            else:
                commands.append([])
    except ValueError:
        return []
    return [words for words in commands if words]


def _is_risky(words: list[str]) -> bool:
    program, *arguments = words
    if re.search(r"[=$*?:]", program):  # the program comes later, or is not yet known
        return True
    name = re.sub(r"(?<=[a-z])[\d.]+$", "", os.path.basename(program))  # as in python3.13
    if name == "git":
        return not arguments or arguments[0] not in _GENTLE_GIT
    return name in _RISKY_PROGRAMS or not _RISKY_WORDS.isdisjoint(arguments)
