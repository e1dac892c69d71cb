"""What sage adds between a vendor's CLI and whoever is watching. The CLI is a stand-in."""

import statistics
import subprocess
import time

import orjson

from tests.bench.figure import Figure, ms, seconds
from tests.support.sage import scratch
from tests.support.stand_in import install

STAMPS, TOKENS = 300, 300_000
STAMPING = f"""
for _ in range({STAMPS}):
    time.sleep(0.013)
    write(token(f"at {{time.monotonic()}}\\n"))
write(result())
"""
FLOODING = f"""
for _ in range({TOKENS // 1000}):
    write(token("word ") * 1000)
write(result())
"""


def figures():
    yield latency()
    yield throughput()


def direct(program):
    """The text of each line, for a reader that holds the program's own pipe."""
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        child.stdin.write(b"{}\n")
        child.stdin.close()
        for line in map(orjson.loads, child.stdout):
            if "event" in line:
                yield line["event"]["delta"]["text"]


def median_delay(lines):
    delays = []
    for line in lines:
        if line.startswith("at "):
            delays.append(time.monotonic() - float(line[3:]))
        if len(delays) == STAMPS:
            return statistics.median(delays)
    raise AssertionError("the stream ended early")


def latency():
    with scratch() as sage:
        bare = median_delay(direct(install(sage.root / "bin", STAMPING)))
        sage("create", "a", "--runtime", "claude-code")
        with sage.popen("peek", "a", "--follow") as watcher:
            sage.send("a", "go")
            took = median_delay(watcher.stdout)
            watcher.kill()
    name = "a CLI's line to `sage peek --follow`, median"
    return Figure(name, ms(took), f"{ms(bare)} from its pipe", "under 10 ms", took < 0.010)


def throughput():
    with scratch() as sage:
        program = install(sage.root / "bin", FLOODING)
        bare = TOKENS / seconds(lambda: list(direct(program)))
        sage("create", "a", "--runtime", "claude-code")
        task = sage.ask("a", "go")
        assert len(task["output"]) >= len("word ") * TOKENS - 1, task["error"]
        rate = TOKENS / (task["finished_at"] - task["started_at"])
    name = "token events a second through one runner"
    return Figure(name, f"{rate:,.0f}", f"{bare:,.0f} only parsed", "50,000", rate >= 50_000)
