"""A drop-in runtime that acts like a model with no model: the task's text is its script.

A text that starts with `#!` runs as the body of a coroutine that has `turn`, `say(text)`,
`await gate(name)` and `await call(verb, **arguments)`. Any other is answered `heard: TEXT`.
"""

import json
import shutil
import textwrap

import anyio

from sage_core import runtime
from sage_core.runtime import SageError, events

KIND = "loop"
LIVE_STEER = not __file__.endswith("deaf.py")


def install(sage):
    """Adds `puppet`, which takes live steers, and `deaf`, which does not."""
    (sage.home / "runtimes").mkdir(parents=True, exist_ok=True)
    for name in ("puppet", "deaf"):
        shutil.copy(__file__, sage.home / "runtimes" / f"{name}.py")


async def start(agent):
    pass


async def inject(turn):
    def say(text):
        turn.emit(events.token(text if isinstance(text, str) else json.dumps(text)))
        turn.emit(events.message_complete())

    async def gate(name):
        (turn.agent.workdir / f"at-{name}").touch()
        while not (turn.agent.workdir / name).exists():  # noqa: ASYNC110
            await anyio.sleep(0.02)

    async def call(verb, **arguments):
        try:
            return await turn.call(verb, arguments)
        except SageError as error:
            return {"refused": str(error)}

    if not turn.prompt.startswith("#!"):
        return say(f"heard: {turn.prompt}")
    script = textwrap.indent(textwrap.dedent(turn.prompt[2:].split("\n\n## ")[0]), "  ")
    names = vars(runtime) | globals() | locals()
    exec(f"async def act():\n{script}", names)
    return await names["act"]()
