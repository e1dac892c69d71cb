"""Turns that are shell functions: the `bash` runtime's handler, and `.sh` drop-in runtimes."""

import json
from pathlib import Path

from sage_core.base import files
from sage_core.protocol import events
from sage_core.runtime import Agent, Footprint, Turn

LEVELS = ("edit", "full")
"""A script can do anything, so the levels that promise less are refused."""

_DRIVER = str(Path(__file__).with_name("shell.sh"))


def tools(folder: Path) -> dict[str, str]:
    """The user's shell files, by the names that `Turn.scripts` gives them."""
    names = sorted(name for name in files.names(folder) if name.endswith(".sh"))
    return {f"tools/{name}": files.read_text(folder / name) for name in names}


async def run(turn: Turn, script: str, name: str, function: str) -> None:
    """Source the tools and a script, then call its function. Its stdout is the answer."""
    sources = {key: text for key, text in turn.scripts.items() if key.startswith("tools/")}
    for key, text in (sources | {name: script}).items():
        (turn.scratch / key).parent.mkdir(exist_ok=True)
        (turn.scratch / key).write_bytes(text.encode())
    (turn.scratch / "text").write_bytes(turn.prompt.encode())
    (turn.scratch / "message").write_bytes(json.dumps(turn.message, ensure_ascii=False).encode())
    argv = ["bash", _DRIVER, str(turn.scratch), name, function]
    async with turn.spawn(argv, {"SAGE_MODEL": turn.agent.model or ""}) as child:
        child.name = name
        child.close_stdin()
        async for text in child.text():
            turn.emit(events.token(text))
        turn.emit(events.message_complete())
        await child.wait()
        if (reply := turn.scratch / "reply").exists():
            turn.emit(events.token(await _read(turn.agent, reply)))
            turn.emit(events.message_complete())
        await child.check()


def footprint(agent: Agent) -> Footprint:
    return Footprint()


async def _read(agent: Agent, path: Path) -> str:
    """From inside its sandbox, if it has one, since the file may be a link to a hidden one."""
    if agent.sandboxed:
        return await agent.capture(["cat", str(path)])
    return path.read_bytes().decode(errors="replace")


async def start_drop_in(script: str, agent: Agent) -> None:
    check = f'{script}\n! declare -F runtime_start >/dev/null || runtime_start "$@"'
    argv = ["bash", "-c", 'eval "$(cat)"', "runtime_start", str(agent.state.parent), agent.name]
    await agent.capture(argv, check)


async def inject_drop_in(script: str, turn: Turn) -> None:
    await run(turn, script, "runtime.sh", "runtime_inject")
