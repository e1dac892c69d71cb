"""Rules, which let commands run unasked.

A rule is the first words of a command, such as `git status`, or several of those with `;` between
them. It may end in ` *` or `:*`, as other tools spell it. One that starts with `exactly: ` is a
whole command line, and covers nothing else.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from sage_core.protocol import reads, shell

EXACTLY = "exactly: "
_MOST_FOLDERS = 16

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


def covers(rules: Sequence[str], command: str, workdir: Path | None = None) -> bool:
    """Whether a command is one of the exact rules, or each of its parts starts with another.

    With a `workdir`, a part that only reads inside it, or changes to a folder there, needs no rule.
    """
    if EXACTLY + command.strip(" \n") in rules:
        return True
    starts = [words for rule in rules if not rule.startswith(EXACTLY) for words in prefixes(rule)]
    commands = shell.commands(command)
    folders = {workdir} if workdir else set()  # where it may be by now, for a `cd` can fail
    for words in commands:
        texts, free = [word.text for word in words], False
        if workdir and texts[0] in ("cd", "pushd", "popd"):
            places = [reads.destination(words, folder, workdir) for folder in folders]
            free = texts[0] == "cd" and 0 < len(places) < _MOST_FOLDERS and all(places)
            folders = folders.union(filter(None, places)) if free else set()
        elif workdir and folders:
            free = all(reads.only_reads(words, folder, workdir) for folder in folders)
        if not (free or any(texts[: len(start)] == start for start in starts)):
            return False
    return bool(commands)


def includes(rules: Sequence[str], other: str) -> bool:
    """Whether the rules cover all that another rule does."""
    if other.startswith(EXACTLY):
        return covers(rules, other.removeprefix(EXACTLY))
    return covers([rule for rule in rules if not rule.startswith(EXACTLY)], _unstarred(other))


def rule_for(command: str) -> str | None:
    """The rule that allows a command for good. Only a plain command has one.

    With further arguments, a command that destroys or runs another is a different deed.
    """
    import shlex

    commands = _texts(command)
    if any(map(_is_risky, commands)):
        return EXACTLY + command.strip(" \n")
    return "; ".join(map(shlex.join, commands)) or None


def split(rule: str) -> list[str]:
    """A rule as one for each of its commands."""
    import shlex

    return [rule] if rule.startswith(EXACTLY) else list(map(shlex.join, prefixes(rule)))


def prefixes(rule: str) -> list[list[str]]:
    """The first words of each command that a rule names."""
    return _texts(_unstarred(rule))


def _unstarred(rule: str) -> str:
    return re.sub(r"[ :]\*\s*\Z", "", rule)


def _texts(line: str) -> list[list[str]]:
    return [[word.text for word in words] for words in shell.commands(line)]


def _is_risky(words: list[str]) -> bool:
    program, *arguments = words
    if re.search(r"[=$*?:]", program):  # the program comes later, or is not yet known
        return True
    name = re.sub(r"(?<=[a-z])[\d.]+$", "", os.path.basename(program))  # as in python3.13
    if name == "git":
        return not arguments or arguments[0] not in _GENTLE_GIT
    return name in _RISKY_PROGRAMS or not _RISKY_WORDS.isdisjoint(arguments)
