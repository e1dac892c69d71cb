"""The filters: ll-context against a reducer in jq, ll-read's start, and an agent's next turn."""

import os
import sys
from functools import partial

from sage_core.history import log
from sage_core.history.context import recall
from sage_core.protocol.events import message, message_complete, token
from tests.bench.figure import Figure, medians, ms
from tests.support import tools
from tests.support.histories import compact
from tests.support.sage import scratch

MILLION = 1_000_000
TURN = [message("What comes next?"), *[token(" word")] * 48, message_complete()]
RULES = [message("Be brief.", "system")]
SOURCES = {"a file": ("ll-context < h", 100), "a pipe": ("cat h | ll-context", 30)}

# A child's peak memory starts from its parent's, so the parent has to be a small process.
MEASURE = """import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn("/bin/sh", ["sh", "-c", sys.argv[1]], os.environ), 0)
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - began, peak / 1e6, file=sys.stderr)
sys.exit(bool(status))"""


def figures():
    with scratch() as sage:
        yield from reducing(sage)
        yield starting(sage)
        yield recalling(sage)


def reducing(sage):
    jq = tools.conda("jq=1.8.1") / "jq"
    program = tools.ROOT / "tests" / "support" / "reducer.jq"
    write(sage.cwd / "h", MILLION)
    expected, slow, large = measure(sage, f"'{jq}' -sc --argjson window 10 -f '{program}' h")

    def median(command):
        runs = [measure(sage, command) for _ in range(5)]
        assert all(output == expected for output, _, _ in runs)
        return sorted(run[1] for run in runs)[2], max(run[2] for run in runs)

    peaks = {}
    for source, (command, factor) in SOURCES.items():
        took, peaks[source] = median(command)
        yield Figure(
            f"`ll-context`, a million events from {source}",
            f"{ms(took)} ({slow / took:.0f}x)",
            f"{slow:.1f} s in jq",
            f"{factor}x",
            slow / took >= factor,
        )
    write(sage.cwd / "h", 10 * MILLION)
    for source, (command, _) in SOURCES.items():
        output, _, peak = measure(sage, command)
        assert output == expected
        yield Figure(
            f"its memory from {source}, at one and at ten million",
            f"{peaks[source]:.0f} MB, {peak:.0f} MB",
            f"{large:.0f} MB in jq, at one million",
            "under 40 MB, and level",
            max(peak, peaks[source]) < 40 and peak < peaks[source] * 1.1,
        )


def starting(sage):
    """Without `site`, since an editable install's import hook would slow the baseline too."""
    run = partial(sage.run, "-S", "-c", program="python", input="hello")
    script = "import os; from sage_cli.filters.read import main; main()"
    took, bare = medians(
        partial(run, script, env={"PYTHONPATH": str(tools.ROOT)}), partial(run, "import os")
    )
    return Figure(
        "`ll-read`, start to end", ms(took), f"{ms(bare)} for bare Python", "2x", took <= 2 * bare
    )


def recalling(sage):
    def next_turn(path):
        log.append(path, TURN)
        assert recall(path, max_tokens=4096)[0]["role"] == "system"

    long, short = (sage.root / name / "history.jsonl" for name in ("long", "short"))
    for path, events in ((long, MILLION), (short, MILLION // 100)):
        path.parent.mkdir()
        write(path, events)
    took, brief = medians(partial(next_turn, long), partial(next_turn, short))
    return Figure(
        "the context for an agent's next turn, after a million events",
        ms(took),
        f"{ms(brief)} after 10,000",
        "level",
        took < 1.25 * brief,
    )


def write(path, events):
    with open(path, "w") as file:
        file.write(compact(RULES))
        file.writelines([compact(TURN)] * (events // len(TURN)))
        file.flush()
        os.fsync(file.fileno())


def measure(sage, command):
    """A shell command's output, its seconds, and the megabytes of its largest process."""
    done = sage.run("-S", "-c", MEASURE, command, program=sys.executable)
    return done.stdout, *map(float, done.stderr.split())
