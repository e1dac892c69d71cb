"""Arguments that several verbs share."""

from typing import Annotated

from sage_core.base.json import Json
from sage_core.protocol import tasks

AgentName = Annotated[str, "The agent's name."]
Subtree = Annotated[str | None, "Only this agent and its descendants."]
TaskId = Annotated[str, "The task's id."]
Verify = Annotated[str | None, "A shell command that must succeed before the task is done."]
Retries = Annotated[int, "How many times a failed verify goes back to the agent."]
After = Annotated[list[str] | None, "Tasks that must be done first. It gets their outputs."]
Timeout = Annotated[float | None, "Seconds that the task may run before it fails."]
Key = Annotated[str | None, "Any unique text. Repeating it gives the same task, not a second."]
Attachments = Annotated[
    list[Json] | None,
    "Files, selections or images to include: {path, lines?, text?, diagnostics?, data?}.",
]
Plan = Annotated[bool, "It only reads, asks with its plan, and goes on if that is allowed."]
Effort = Annotated[str | None, "How hard the model thinks, as the runtime names it: low, high..."]
Fallback = Annotated[
    str | None, "Runtimes to go on with if its vendor is down or out of quota, with commas."
]
OnLimit = Annotated[
    tasks.OnLimit | None, "What a task does at a usage limit. Those of editors and flows wait."
]
Resolve = Annotated[bool, "On a conflict, give the agent the task of resolving it."]
Branch = Annotated[str | None, "The branch that is checked out, if the work began on another."]
BuildsOn = Annotated[
    list[str] | None, "Like after, and their changes come into its worktree first."
]
