"""What the MCP door costs: starting, a round trip, a large store and a wide fan-out."""

import json
import shutil
import subprocess
import sys

from tests.bench.figure import Figure, medians, ms, seconds
from tests.support import wire
from tests.support.sage import scratch

EMPTY = """
import anyio, mcp_types
from mcp.server import Server
from mcp.server.stdio import stdio_server

async def tools(*_):
    return mcp_types.ListToolsResult(tools=[])

async def main():
    server = Server("empty", on_list_tools=tools)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())

anyio.run(main)
"""
AGENTS = 1000
WORKERS = 32


def figures():
    for measure in (start_up, round_trip, large_status, fan_out):
        with scratch() as sage:
            yield measure(sage)


def collect(mcp, tasks):
    ended = mcp.call("wait", tasks=tasks)["tasks"]
    assert [each["status"] for each in ended] == ["done"] * len(tasks)


def start_up(sage):
    def start(*command):
        with wire.mcp(sage, command=command) as mcp:
            mcp.request("tools/list", {})

    ours, empty = medians(
        lambda: start("sage-mcp"), lambda: start(sys.executable, "-c", EMPTY), rounds=11
    )
    measured, baseline = f"{ms(ours)} ({ours / empty:.2f}x)", f"an empty server {ms(empty)}"
    return Figure(
        "sage-mcp start, to its tool list", measured, baseline, "1.2x", ours <= 1.2 * empty
    )


def round_trip(sage):
    sage("create", "echo")
    sage("start", "echo")
    handler = ["bash", "-c", 'source "$0"; handle_message', sage.folder("echo") / "handler.sh"]
    with wire.mcp(sage) as mcp:
        ours, direct = medians(
            lambda: collect(mcp, [mcp.call("send", agent="echo", text="hi")["id"]]),
            lambda: subprocess.run(handler, input=b"hi", capture_output=True, env=sage.env),
            rounds=200,
        )
    name, baseline = "MCP send to result, warm bash agent", f"the handler alone {ms(direct)}"
    measured = f"{ms(ours)} (+{ms(ours - direct)})"
    return Figure(name, measured, baseline, "+10 ms", ours - direct <= 0.010)


def large_status(sage):
    sage("create", "a")
    sage.ask("a", "hi")
    sage("stop", "a")
    for number in range(1, AGENTS):
        shutil.copytree(sage.folder("a"), sage.folder(f"a{number}"))
    with wire.mcp(sage) as mcp:
        ours, reading = medians(
            lambda: mcp.call("status"),
            lambda: [json.loads(each.read_bytes()) for each in sage.home.glob("*/*/runtime.json")],
        )
    name, baseline = f"MCP status of {AGENTS:,} agents", f"reading their settings {ms(reading)}"
    return Figure(name, ms(ours), baseline, "100 ms", ours < 0.1)


def fan_out(sage):
    """A new bash agent echoes with `cat`, which a tool file can replace."""
    sage("init")
    (sage.home / "tools/slow.sh").write_text("cat() { sleep 1; }\n")

    def run(count):
        with wire.mcp(sage) as mcp:
            calls = [{"runtime": "bash", "text": "go"}] * count
            return seconds(
                lambda: collect(mcp, [each["task"] for each in mcp.at_once("spawn", calls)])
            )

    one, many = (sorted(run(count) for _ in range(3))[1] for count in (1, WORKERS))
    assert one > 1
    name = f"{WORKERS} one-second workers spawned and collected over MCP"
    return Figure(name, f"{ms(many)} ({many / one:.1f}x)", f"one {ms(one)}", "3x", many <= 3 * one)
