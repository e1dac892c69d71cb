"""A drop-in runtime that holds a program open, as a vendor's does, and reports what it was given.

Words in a prompt: `serve` leaves a server running, `hold` waits for a steer, `fail` fails.
"""

import json
import shutil
from contextlib import asynccontextmanager
from types import SimpleNamespace

import anyio

from sage_core.runtime import Capabilities, SageError, events

CAPABILITIES = Capabilities(live_steer=True, instructions=True, images=True, effort=True)
SERVER = "(trap '' INT; setsid sleep 600 &) >/dev/null 2>&1;"


def install(sage):
    (sage.home / "runtimes").mkdir(parents=True, exist_ok=True)
    shutil.copy(__file__, sage.home / "runtimes")


async def start(agent):
    pass


@asynccontextmanager
async def open_session(conversation):
    agent = conversation.agent
    conversation.report_commands([{"name": "review", "description": "Review the code."}])
    async with conversation.spawn(["bash"]) as shell, anyio.create_task_group() as group:
        lines = shell.json_lines()

        async def watch():
            await shell.check()
            raise SageError("its program has ended")

        async def take(turn):
            words = turn.prompt.rpartition("---")[2].split()
            await shell.send(f"""{SERVER * ("serve" in words)} echo '{{"pid":'$$'}}'\n""")
            seen = await anext(lines) | {
                "prompt": turn.prompt,
                "resume": turn.resume,
                "instructions": conversation.instructions,
                "model": agent.model,
                "effort": agent.effort,
                "images": [[image.media_type, image.base64()] for image in turn.images],
            }
            turn.emit(events.resume(turn.resume or f"c-{seen['pid']}"))
            if "hold" in words:
                seen["steer"] = await anext(turn.steers())
            if "fail" in words:
                raise SageError("as it was told to")
            turn.emit(events.token(json.dumps(seen)))
            turn.emit(events.message_complete())

        group.start_soon(watch)
        yield SimpleNamespace(turn=take)
        group.cancel_scope.cancel()
