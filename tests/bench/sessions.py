"""What sage adds to a turn of a real CLI, beside the same program held open on a pipe."""

import json
import statistics
import subprocess
import time
from itertools import count

from tests.bench.figure import Figure, ms, seconds
from tests.support import vendors
from tests.support.model import Model
from tests.support.sage import scratch

LAUNCHES, FOLLOW_UPS = 3, 5
TEXT = [{"type": "text", "text": "Go on."}]


class Pipe:
    def __init__(self, child):
        self.child, self.ids = child, count(1)

    def exchange(self, message, is_reply):
        print(json.dumps(message), file=self.child.stdin, flush=True)
        return next(filter(is_reply, map(json.loads, self.child.stdout)))

    def call(self, method, until=None, **params):
        message = {"jsonrpc": "2.0", "id": (key := next(self.ids)), "method": method}
        wanted = ("method", until) if until else ("id", key)
        return self.exchange(message | {"params": params}, lambda each: wanted in each.items())


def claude(pipe, _folder, _model):
    message = {"type": "user", "message": {"role": "user", "content": TEXT}}
    return lambda: pipe.exchange(message, lambda each: each["type"] == "result")


def codex(pipe, _folder, model):
    pipe.call("initialize", clientInfo={"name": "bench", "version": "1"})
    thread = pipe.call("thread/start", model=model)["result"]["thread"]["id"]
    return lambda: pipe.call("turn/start", "turn/completed", threadId=thread, input=TEXT)


def acp(pipe, folder, model):
    pipe.call("initialize", protocolVersion=1)
    session = pipe.call("session/new", cwd=str(folder), mcpServers=[])["result"]["sessionId"]
    pipe.call("session/set_config_option", sessionId=session, configId="model", value=model)
    return lambda: pipe.call("session/prompt", sessionId=session, prompt=TEXT)


STREAMS = "--print --verbose --input-format=stream-json --output-format=stream-json"
PROGRAMS = {
    "claude-code": (f"claude {STREAMS}", claude),
    "codex": ("codex app-server", codex),
    "acp": ("opencode acp", acp),
}


def figures():
    for name, (command, opener) in PROGRAMS.items():
        with scratch() as sage, Model() as model:
            flags = vendors.connect(name, sage, model).FLAGS
            model.default = "Done."
            direct(sage, command, opener, flags[-1])  # its very first launch fills caches
            bare, ours = [], []
            for launch in range(LAUNCHES):
                bare.append(direct(sage, command, opener, flags[-1]))
                ours.append(under_sage(sage, f"a{launch}", flags))
        for what, turns, limit in (
            ("first turn", slice(1), 0.3),
            ("follow-up", slice(1, None), 0.05),
        ):
            took, base = (
                statistics.median(each for times in side for each in times[turns])
                for side in (ours, bare)
            )
            title, target = f"{command.split()[0]}: {what}", f"within {limit * 1000:.0f} ms"
            yield Figure(title, ms(took), f"{ms(base)} directly", target, took - base <= limit)


def direct(sage, command, opener, model):
    program, *arguments = command.split()
    began = time.perf_counter()
    with sage.popen(
        *arguments, program=sage.root / "bin" / program, stderr=subprocess.DEVNULL
    ) as child:
        turn = opener(Pipe(child), sage.cwd, model)
        turn()
        times = [time.perf_counter() - began, *(seconds(turn) for _ in range(FOLLOW_UPS))]
        child.terminate()
    return times


def under_sage(sage, name, flags):
    """From when the engine takes each task to when it has the result."""
    sage("create", name, *flags, "--workdir", sage.cwd)
    tasks = [sage.ask(name, "Go on.") for _ in range(1 + FOLLOW_UPS)]
    assert [task["output"] for task in tasks] == ["Done."] * len(tasks), tasks
    sage("stop", name)
    return [task["finished_at"] - task["queued_at"] for task in tasks]
