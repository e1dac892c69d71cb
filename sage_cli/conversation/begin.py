"""Finding or making the agent to talk with, and what is said on leaving."""

from sage_cli import foreground, loop, show
from sage_cli.command import Invocation
from sage_cli.conversation.talk import Conversation
from sage_core.api.verbs.status import status
from sage_core.base.json import Json


def here(cli: Invocation) -> int:
    """With a new agent in this folder, or with the last one."""
    options = foreground.task_options(cli)
    if cli.options.resume:
        name = foreground.last_agent(cli)
    else:
        no_task = dict.fromkeys(options)
        name = cli.call_verb(workdir=str(foreground.workdir(cli)), **no_task)["name"]
    if not _talk(cli, name, options, owned=True):
        return 0
    unused = not cli.call("tasks", agent=name, limit=1)["tasks"]
    if unused and not (cli.options.resume or cli.options.name or cli.options.worktree):
        cli.call("remove", agent=name)
    else:
        _say_how_to_return(cli, name)
    return 0


def with_agent(cli: Invocation, name: str) -> None:
    if _talk(cli, name, {}, owned=False):
        _say_how_to_return(cli, name)


def _talk(cli: Invocation, name: str, options: Json, *, owned: bool) -> bool:
    """Tells whether the agent is still there."""
    listed = cli.client.call(status, agent=name)["agents"]
    agent = next(each for each in listed if each["name"] == name)

    async def hold() -> bool:
        conversation = Conversation(cli.client, agent, options, owned=owned)
        await conversation.hold()
        return conversation.removed

    if removed := loop.run(hold):
        show.note(f"\n{name} was removed")
    return not removed


def _say_how_to_return(cli: Invocation, name: str) -> None:
    agent = next(each for each in cli.call("status", agent=name)["agents"] if each["name"] == name)
    goes_on = f"{name} works on; " if agent["task"] or agent["queued"] else ""
    show.note(f"\n{goes_on}`sage attach {name}` returns to this conversation")
    if agent["worktree"]:
        show.note(f"it works in a worktree: `sage diff {name}`, then `sage merge {name}`")
