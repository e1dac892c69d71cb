"""What a model is told in prose."""

import re

from sage_mcp.tools import TOOLS

INSTRUCTIONS = """\
sage runs sub-agents of any vendor. To delegate, `spawn` one per independent piece of work, then \
`wait` once for all their tasks. Tasks go on when a call times out."""

DELEGATE = """\
Do the job below by delegating to sub-agents with sage's tools.

1. Split it into pieces that do not depend on each other. Do small ones yourself.
2. `spawn` an agent for each. It sees nothing of this conversation, so put the goal, the files \
that matter and what to report in `text`. Give each a `key`, so that a repeated call does no harm.
3. Set `worktree` when several will edit one repository at once, `permissions: read-only` for \
research, `verify` when a command can tell that the work is right, and `after` when a piece needs \
another's result.
4. `wait` once for all the tasks. If it times out, call it again: the work goes on.
5. If an agent drifts, `peek` and then `steer`. For a follow-up, `send` to the same agent.
6. Read each worktree's `diff`, `merge` it, and `remove` the agent.
7. Check what they claim, and report what was done and what failed.

The job: {job}"""

_NEAREST = {"create": "spawn", "tasks": "status", "rm": "remove", "retry": "send"}


def for_model(sentence: str) -> str:
    """One of the core's sentences, with tools and arguments where it names commands and flags."""

    def tool(command: re.Match[str]) -> str:
        name = _NEAREST.get(command[1], command[1])
        # Whoever is told to run `sage approve` is a person.
        return f"`{name}`" if name in TOOLS and name != "approve" else command[0]

    sentence = re.sub(r"`sage ([a-z]+)[^`]*`", tool, sentence)
    return re.sub(r"(?<= )--(force|commit|files|stat)\b", r"\1", sentence)
