"""What a runtime asks on its model's behalf, and what it gets back."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sage_core.protocol.permissions import Rights
from sage_core.protocol.requests import Kind, Question, Verdict


@dataclass(frozen=True)
class Request:
    """Something that the model wants to do or know. The engine applies the level and rules."""

    tool: str
    command: str = ""
    """The shell command, or for another kind a line that tells a person what is asked.

    A question or a plan needs none.
    """
    kind: Kind = "command"
    paths: Sequence[str] = ()
    """The files that an edit or a read touches."""
    diff: str = ""
    """What an edit would change, from `unified_diff`."""
    questions: Sequence[Question] = ()
    plan: str = ""
    warning: str = ""
    """What whoever answers should know, such as why the vendor's program stopped here.

    With one, a command or an edit goes unasked only at the `full` level.
    """
    needs_person: bool = False
    """No level, rule or agent can allow it."""


@dataclass(frozen=True)
class Answer:
    verdict: Verdict
    reason: str = ""
    """Why it was not allowed, in the words of whoever refused."""
    answers: Sequence[str] = ()
    """If a question was allowed, one for each of its `questions`."""
    by_person: bool = False
    """A person gave it, and not a level, a rule or another model."""

    @property
    def allowed(self) -> bool:
        return self.verdict == "allowed"

    @property
    def refusal(self) -> str:
        """What to tell the model when it was not allowed."""
        if self.verdict == "expired":
            return (
                "Nobody answered in time, which is not a refusal. Do what you can without this, "
                "and say what is still needed."
            )
        why = f" The reason: {self.reason}" if self.reason else ""
        return f"The user has not permitted this.{why}"


def only_reads(command: str, workdir: Path) -> bool:
    """Whether a command can do nothing but read inside the workdir, which every level allows."""
    return Rights("read-only").may_run(command, workdir)


def command_in(cwd: Path, workdir: Path, command: str) -> str:
    """A command as it must be shown and judged, if it is to run in `cwd`."""
    cwd, workdir = cwd.resolve(), workdir.resolve()
    if cwd == workdir:
        return command
    folder = cwd.relative_to(workdir) if cwd.is_relative_to(workdir) else cwd
    return f"cd {shlex.quote(str(folder))} && {command}"
