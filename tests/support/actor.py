"""A drop-in runtime that does as it is told, for tests that need streaming, steers and approvals.

The first line of a prompt is steps with `;` between them. `hold` waits for a steer, whose
steps are done next.
"""

import shutil

from sage_core.runtime import Request, SageError, events

KIND = "loop"
LIVE_STEER = True


def install(sage):
    """Make this the runtime of any agent that names no other."""
    sage.configure('runtime = "actor"\n')
    (sage.home / "runtimes").mkdir(exist_ok=True)
    shutil.copy(__file__, sage.home / "runtimes")


async def start(agent):
    pass


async def inject(turn):
    steps, steers = turn.prompt.partition("\n")[0].split(";"), turn.steers()
    while steps:
        verb, _, rest = steps.pop(0).strip().partition(" ")
        match verb:
            case "say":
                turn.emit(events.token(rest.replace("\\n", "\n")))
            case "count":
                for number in range(int(rest)):
                    turn.emit(events.token(f"{number}\n"))
            case "read":
                turn.emit(events.tool_call("c1", "Read", {"path": rest}))
                turn.emit(events.tool_result("c1", "Read", "3 lines"))
            case "write":
                path, _, text = rest.partition(" ")
                (turn.agent.workdir / path).write_text(f"{text}\n")
            case "ask":
                allowed = await turn.ask(Request("Bash", rest))
                turn.emit(events.token("I may." if allowed else "I may not."))
            case "hold":
                steps[:0] = (await anext(steers)).split(";")
            case "fail":
                raise SageError(rest)
    turn.emit(events.message_complete())
