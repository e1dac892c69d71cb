"""A drop-in runtime that acts like a model with no model: the task's text is its script."""

SOURCE = """
import json, textwrap
import anyio
from sage_core.runtime import Request, ResumeLost, SageError, Unavailable, events

KIND = "loop"
LIVE_STEER = {live}


async def start(agent):
    pass


async def inject(turn):
    def say(text):
        turn.emit(events.token(text if isinstance(text, str) else json.dumps(text)))
        turn.emit(events.message_complete())

    async def gate(name):
        (turn.agent.workdir / f"at-{{name}}").touch()
        while not (turn.agent.workdir / name).exists():
            await anyio.sleep(0.02)

    async def call(verb, **arguments):
        try:
            return await turn.call(verb, arguments)
        except SageError as error:
            return {{"refused": str(error)}}

    if not turn.prompt.startswith("#!"):
        return say(f"heard: {{turn.prompt}}")
    script = textwrap.indent(textwrap.dedent(turn.prompt[2:].split("\\n\\n## ")[0]), "  ")
    names = globals() | locals()
    exec(f"async def act():\\n{{script}}", names)
    await names["act"]()
"""


def install(sage):
    """Adds `puppet`, which takes live steers, and `deaf`, which does not.

    A text that starts with `#!` runs as the body of a coroutine that has `turn`, `say(text)`,
    `await gate(name)` and `await call(verb, **arguments)`. Any other is answered `heard: TEXT`.
    """
    (sage.home / "runtimes").mkdir(parents=True, exist_ok=True)
    for name, live in (("puppet", True), ("deaf", False)):
        (sage.home / "runtimes" / f"{name}.py").write_text(SOURCE.format(live=live))
