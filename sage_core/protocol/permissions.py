"""What an agent may do without asking. These are guard rails, not a sandbox."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from sage_core.base.json import Json

Level = Literal["read-only", "ask", "edit", "full"]
LEVELS: tuple[Level, ...] = get_args(Level)

_SEPARATORS = ";&|\n"
_HARMLESS_REDIRECT = r"(?<=\s)(?:[12]?>&[12]|[12&]?> ?/dev/null)(?=\s|$)"
_OPAQUE = r"`|\$[({\['\"]|\\\n|(?:^|[\s;&|])#"
_RUN_LATER = {
    *(".git", ".env", ".mcp.json", ".claude", ".codex", ".gemini", ".cline", ".clinerules"),
    *(".aider.conf.yml", ".opencode", "opencode.json", "opencode.jsonc"),
}
"""The settings of git and of agent CLIs, which can hold a command that then runs unasked."""


class Rights(NamedTuple):
    level: Level
    allow: Sequence[str] = ()
    """Rules: each a prefix of words that lets a command run unasked."""

    def may_run(self, command: str) -> bool:
        if self.level in ("full", "read-only"):
            return self.level == "full"
        rules = [words for rule in self.allow for words in parts(rule)]
        commands = parts(command)
        return bool(commands) and all(
            any(words[: len(rule)] == rule for rule in rules) for words in commands
        )

    def includes(self, other: "Rights") -> bool:
        """Whether these rights reach as far as the others do."""
        high_enough = LEVELS.index(self.level) >= LEVELS.index(other.level)
        return high_enough and all(map(self.may_run, other.allow))

    def decide(self, kind: str, command: str, paths: Sequence[str], workdir: Path) -> bool | None:
        """Allow a request, deny it, or (None) leave it to someone who has the right."""
        if self.level == "full" or (kind == "command" and self.may_run(command)):
            return True
        places = [_within(workdir, path) for path in paths]
        if kind == "read":
            return all(place is not None for place in places) or None
        if self.level == "read-only":
            return False
        free = bool(places) and all(place is not None and not runs_later(place) for place in places)
        return (kind == "edit" and self.level == "edit" and free) or None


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


def rules_from(request: Json) -> list[list[str]]:
    """The rules that allowing a request for good would save. Only plain commands make any."""
    return parts(request["command"]) if request["kind"] == "command" else []


def runs_later(place: Sequence[str]) -> bool:
    """Whether a file on this path, such as a hook, may be run as a command."""
    return not _RUN_LATER.isdisjoint(map(str.casefold, place))


def _within(workdir: Path, path: str) -> tuple[str, ...] | None:
    try:
        return (workdir / Path(path).expanduser()).resolve().relative_to(workdir.resolve()).parts
    except (ValueError, OSError, RuntimeError):
        return None
