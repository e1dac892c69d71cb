"""`handler.sh`: its `handle_message "$msg"` does the task, and what it prints is the result."""

from sage_core.runtime import Agent, Capabilities, SageError, Turn, shell

CAPABILITIES = Capabilities(kind="script", program="bash", levels=shell.LEVELS)
footprint = shell.footprint


async def start(agent: Agent) -> None:
    agent.which("bash", "your package manager")


async def inject(turn: Turn) -> None:
    if "handler.sh" not in turn.scripts:
        raise SageError(
            f"{turn.agent.name} has no handler.sh",
            code="not_found",
            hint="write one that has handle_message",
        )
    await shell.run(turn, turn.scripts["handler.sh"], "handler.sh", "handle_message")
