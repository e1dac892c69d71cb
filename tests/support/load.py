"""Many senders at once, with both servers attached, under Linux's default limit on open files."""

import json
import subprocess
import sys
import threading
from collections import defaultdict

from tests.support import wire

SENDER = """
import json, resource, sys
from sage_core.api import dispatch
from sage_core.api.caller import Caller

resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
sender, agents, count = map(int, sys.argv[1:])
caller = Caller.of_process()
for number in range(count):
    arguments = {"agent": f"w{(number + sender) % agents}", "text": f"{sender} {number}\\n"}
    print(dispatch.call(caller, "send", arguments)["id"])
"""
CREATOR = """
import sys
from sage_core.api import dispatch
from sage_core.api.caller import Caller

caller = Caller.of_process()
for number in range(int(sys.argv[1])):
    dispatch.call(caller, "create", {"name": f"w{number}", "runtime": "bash"})
    (caller.home.agents / f"w{number}/handler.sh").write_text("handle_message() { cat >> log; }")
"""


def run(sage, senders, agents, tasks):
    """Send the tasks and wait for them. Returns how many were lost, doubled and out of order."""
    subprocess.run([sys.executable, "-c", CREATOR, str(agents)], env=sage.env, check=True)
    each = tasks // senders
    with wire.mcp(sage) as mcp, wire.lsp(sage) as lsp:
        lsp.call("subscribe", agent="w0")
        threading.Thread(target=_drain, args=[lsp], daemon=True).start()
        running = [
            subprocess.Popen(
                [sys.executable, "-c", SENDER, *map(str, (n, agents, each))],
                env=sage.env,
                stdout=(sage.root / f"sent{n}").open("w"),
            )
            for n in range(senders)
        ]
        assert [sender.wait() for sender in running] == [0] * senders
        while mcp.call("wait", agents=[f"w{n}" for n in range(agents)])["timed_out"]:
            pass
        assert lsp.process.poll() is None
    results = {
        path.name.split(".")[0]: json.loads(path.read_text())["status"]
        for path in sage.home.glob("agents/*/results/*.result.json")
    }
    sent = [task for path in sage.root.glob("sent*") for task in path.read_text().split()]
    assert len(sent) == each * senders
    lanes = defaultdict(list)
    for log in sage.home.glob("agents/*/workspace/log"):
        for line in log.read_text().splitlines():
            lanes[log, line.split()[0]].append(int(line.split()[1]))
    distinct = sum(len(set(lane)) for lane in lanes.values())
    return {
        "lost": max(len(sent) - distinct, sum(results.get(task) != "done" for task in sent)),
        "doubled": sum(map(len, lanes.values())) - distinct,
        "out of order": sum(lane != sorted(lane) for lane in lanes.values()),
    }


def _drain(client):
    while client.process.stdout.raw.read(1 << 16):
        pass
