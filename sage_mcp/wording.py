"""What a model is told in prose."""

from sage_core.base.errors import Call, Option, SageError, as_command
from sage_core.base.json import Json
from sage_mcp.tools import TOOLS

INSTRUCTIONS = """\
sage runs sub-agents of any vendor. To delegate, `spawn` one per independent piece of work, then \
`wait` once for all their tasks. Tasks go on when a call times out. You may grant permissions \
up to {ceiling}."""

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
6. Read each worktree's `diff`. `comment` on what is wrong, and have `review` send that back. \
Then `merge` it, or `land` several with a `verify` command, and `remove` the agents.
7. Check what they claim, and report what was done and what failed.

The job: {job}"""

_TOOL_FOR = {tool.verb: name for name, tool in TOOLS.items()} | {"tasks": "status", "rm": "remove"}


def next_step(step: Json) -> Json | str:
    """A report's next step as a call of a tool, or if no tool takes it, as one for a person."""
    verb, arguments = step["verb"], step["arguments"]
    if arguments.get("failed"):  # no tool lists or retries several tasks
        verb, arguments = "peek", {"agent": arguments["agent"]}
    name = _TOOL_FOR.get(verb)
    if name and arguments.keys() <= TOOLS[name].takes.keys():
        return {"tool": name, "arguments": arguments}
    return f"ask a person to run {as_command(Call(verb, **arguments))}"


def for_model(error: SageError) -> str:
    """An error, with tools and their arguments for its way out. A command is for a person."""

    def worded(part: Call | Option) -> str:
        if isinstance(part, Option):
            return f"`{part.name}`"
        needs_a_person = error.code == "forbidden" and part.verb == "approve"
        if part.verb not in _TOOL_FOR or needs_a_person:
            return as_command(part)
        options = [f"`{name}`" for name, value in part.arguments.items() if value is True]
        return f"`{_TOOL_FOR[part.verb]}`" + (f" with {' and '.join(options)}" if options else "")

    return error.worded(worded)


OWN_LEVEL = "your own level"
"""The ceiling of a caller that is itself an agent."""

DELEGATE_PROMPT = {
    "name": "delegate",
    "description": "Do a job by splitting it among sub-agents.",
    "arguments": [{"name": "job", "description": "What is to be done."}],
}
TEMPLATES = [
    {
        "name": "history",
        "uriTemplate": "sage://history/{agent}",
        "description": "The latest part of an agent's conversation.",
        "mimeType": "text/plain",
    },
    {
        "name": "result",
        "uriTemplate": "sage://result/{task}",
        "description": "A task's output, finished or not.",
        "mimeType": "text/plain",
    },
]
