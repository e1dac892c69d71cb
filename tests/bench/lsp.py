"""The language server under load, on a long history, and at rest."""

import json
import os
import statistics
import subprocess
import time
from contextlib import contextmanager

import orjson
import psutil

from tests.bench.figure import Figure, ms, seconds
from tests.support.sage import scratch

AGENTS, RATE, SECONDS = 20, 1000, 15
STREAMER = f"""
import anyio
from sage_core.runtime import events

KIND = "script"

async def start(agent):
    pass

async def inject(turn):
    tick = anyio.current_time()
    while True:
        for _ in range({RATE} // 50):
            turn.emit(events.token("word "))
        await anyio.sleep_until(tick := tick + 1 / 50)
"""


class Client:
    """As little of a client as will do, so that the figures are the server's."""

    def __init__(self, process):
        self.server = psutil.Process(process.pid)
        self.characters = 0
        """Of Markdown, in all batches so far."""
        self._process = process

    def write(self, method, params, **more):
        body = orjson.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more})
        self._process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self._process.stdin.flush()

    def read(self):
        size, *_ = iter(self._process.stdout.readline, b"\r\n")
        message = orjson.loads(self._process.stdout.read(int(size.split()[1])))
        self.characters += len(message.get("params", {}).get("markdown", ""))
        return message

    def request(self, method, params):
        self.write(method, params, id=1)
        while "id" not in (message := self.read()):
            pass
        return message["result"]

    def __call__(self, verb, **arguments):
        command = {"command": f"sage.{verb}", "arguments": [arguments]}
        return self.request("workspace/executeCommand", command)

    def cpu(self):
        return sum(self.server.cpu_times()[:2])


@contextmanager
def session():
    options = dict.fromkeys(("approvals", "progress", "documents"), False)
    with (
        scratch() as sage,
        sage.popen(program="sage-lsp", encoding=None, stderr=None) as process,
    ):
        client = Client(process)
        client.request("initialize", {"capabilities": {}, "initializationOptions": options})
        client.write("initialized", {})
        client("subscribe")
        yield sage, client


def figures():
    with session() as (sage, client):
        yield line_to_subscriber(sage, client)
        yield long_history(sage, client)
    with session() as (sage, client):
        (sage.home / "runtimes/streamer.py").write_text(STREAMER)
        names = [client("create", runtime="streamer")["name"] for _ in range(AGENTS)]
        for name in names:
            client("subscribe", agent=name, format="markdown")
        yield at_rest(client)
        yield from under_load(client, names)


def line_to_subscriber(sage, client):
    os.mkfifo(pipe := sage.root / "lines")
    sage.bash("echo", f"cat {pipe}")
    client("subscribe", agent="echo", format="markdown")
    client("send", agent="echo", text="go")

    def delays(lines, arrived):
        for _ in range(101):
            time.sleep(0.02)
            yield seconds(lambda: (lines.write(b"ping\n"), arrived()))

    def batch():
        while "ping" not in client.read().get("params", {}).get("markdown", ""):
            pass

    with open(pipe, "wb", buffering=0) as lines:
        through_sage = statistics.median(delays(lines, batch))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(["cat"], **pipes) as cat:
        direct = statistics.median(delays(cat.stdin, cat.stdout.readline))
    name = "from a line on an agent's stdout to an editor, median"
    return Figure(
        name, ms(through_sage), f"{direct * 1000:.2f} ms through cat", "10 ms", through_sage < 0.01
    )


def long_history(sage, client):
    token = {"type": "token", "source": "assistant", "payload": {"text": "word "}}
    line = json.dumps(token | {"task": "t-1700000000-00000000", "ts": 1700000000.0}) + "\n"

    def opening(name, count):
        client("create", name=name, runtime="bash")
        (sage.folder(name) / "history.jsonl").write_text(line * count)
        return max(
            seconds(lambda: client("subscribe", agent=name, format="markdown")) for _ in "abc"
        )

    long, short = opening("long", 1_000_000), opening("short", 100)
    name = "opening a panel on a million events"
    return Figure(name, ms(long), f"{ms(short)} on a hundred", "200 ms", long < 0.2)


def at_rest(client):
    time.sleep(1)
    before = client.cpu()
    time.sleep(20)
    share = (client.cpu() - before) / 20
    name = f"an idle sage-lsp with {AGENTS} panels open, share of a core"
    return Figure(name, f"{share:.2%}", "", "0.5%", share < 0.005)


def under_load(client, names):
    def answers(duration):
        end = time.monotonic() + duration
        while time.monotonic() < end:
            yield seconds(lambda: client("status", agent=names[0]))
            time.sleep(0.005)

    def p99(samples):
        return statistics.quantiles(samples, n=100)[-1]

    quiet = p99(answers(2))
    for name in names:
        client("send", agent=name, text="go")
    while any(each["state"] != "running" for each in client("status")["agents"]):
        time.sleep(0.2)
    list(answers(5))
    memory, characters, cpu = client.server.memory_info().rss, client.characters, client.cpu()
    busy = p99(answers(SECONDS))
    rate = (client.characters - characters) / len("word ") / SECONDS
    share, after = (client.cpu() - cpu) / SECONDS, client.server.memory_info().rss
    yield Figure(
        f"an editor's request while {AGENTS} agents stream {RATE:,} events a second each, p99",
        f"{ms(busy)}, with {rate:,.0f} events a second delivered on {share:.0%} of a core",
        f"{ms(quiet)} at rest",
        "50 ms",
        busy < 0.05 and rate > 0.95 * AGENTS * RATE,
    )
    yield Figure(
        f"sage-lsp's memory after {SECONDS} s more of that",
        f"{after / 2**20:.1f} MB",
        f"{memory / 2**20:.1f} MB before",
        "flat, within 10%",
        after < memory * 1.1,
    )
