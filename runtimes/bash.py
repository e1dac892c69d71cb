"""`handler.sh`: its `handle_message "$msg"` does the task, and what it prints is the result."""

from sage_core.runtime import Agent, SageError, Turn, shell

KIND = "script"
PROGRAM = "bash"
LEVELS = shell.LEVELS


async def start(agent: Agent) -> None:
    agent.which(PROGRAM, "your package manager")


async def inject(turn: Turn) -> None:
    if "handler.sh" not in turn.scripts:
        raise SageError(f"{turn.agent.name} has no handler.sh; write one that has handle_message")
    await shell.run(turn, turn.scripts["handler.sh"], "handler.sh", "handle_message")
