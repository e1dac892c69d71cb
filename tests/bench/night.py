"""A night's flow on the real Claude Code and Codex, in the sandbox, where much goes wrong.

Both vendors meet a limit, one step fails, two conflict, and every process is killed twice. Only the
replies are scripted. `python -m tests.bench.night 6` runs a shorter night.
"""

import json
import re
import sys
import threading
import time
from collections import Counter
from contextlib import suppress

import psutil

from tests.bench.figure import Figure
from tests.git.checkout import Checkout
from tests.sandbox.conftest import equip
from tests.support import vendors
from tests.support.model import Model, Reply
from tests.support.sage import scratch, until

STEPS = 30
VENDORS = ("claude-code", "codex")
CLASHING, FAILING, STRANDED = ("s0", "s1"), "s2", "s3"
LIMIT_SECONDS = 10
PATIENCE = 900
DEFAULTS = """
permissions = "sandbox"
land = true
verify = "! test -e broken && ! grep -q '^[<=>]' poem.txt"
"""


def _flow(count):
    """Four chains, which cross now and then. Every fifth step has the other vendor's review."""
    tables = []
    for number in range(count):
        earlier = [number - 4, number - 5][: 2 if number % 3 == 2 else 1] if number > 3 else []
        needs = sorted({f"s{each % 2 if each < 4 else each}" for each in earlier})
        keys = {"name": f"s{number}", "text": f"Do STEP<s{number}>.", "message": f"Do s{number}"}
        keys["needs"] = [FAILING] if keys["name"] == STRANDED else needs
        keys |= {"runtime": VENDORS[number % 2]} | ({"model": "gpt-5.5"} if number % 2 else {})
        if number % 5 == 4:
            keys["review"] = VENDORS[1 - number % 2]
            keys["review_model"] = "" if number % 2 else "gpt-5.5"
        tables.append("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))
    return "[[step]]\n".join([DEFAULTS, *tables])


class Vendors:
    """Replies that follow from the request alone, since a kill may repeat any of them."""

    def __init__(self):
        self.asked = threading.Event()
        self._counts, self._resets, self._lock = Counter(), {}, threading.Lock()

    def __call__(self, request):
        runtime = VENDORS["/responses" in request.path]
        text = request.text
        if not (step := re.search(r"STEP<(\w+)>", text)):
            return "ok"
        if refusal := self._limit(runtime):
            return refusal
        self.asked.set()
        name = step[1]
        if "Review the change below" in text:
            return f"{name}.txt:1: sign it"
        orders = (step[0], "Resolve the conflicts", "Address these review", "mend this failure")
        if text.rfind("FINISHED") > max(map(text.rfind, orders)):
            return "Done."
        commands = [f"echo {name} > {name}.txt", "sed -i '/^[<=>]/d' poem.txt"]
        commands += [f"sed -i 's/^line 10$/{name}/' poem.txt"] * (name in CLASHING)
        commands += ["touch broken"] * (name == FAILING)
        commands += [f"echo signed >> {name}.txt"] * (orders[2] in text)
        return vendors.load(runtime).run(" && ".join([*commands, "echo FINI''SHED"]))

    def _limit(self, runtime):
        """From its second request on, a vendor refuses all for a while."""
        with self._lock:
            self._counts[runtime] += 1
            if self._counts[runtime] == 2:
                self._resets[runtime] = int(time.time()) + LIMIT_SECONDS
        if time.time() >= (reset := self._resets.get(runtime, 0)):
            return None
        if runtime == "codex":
            prefix = "x-codex-primary"
            limits = {"used-percent": 100, "window-minutes": 300, "reset-at": reset}
        else:
            prefix = "anthropic-ratelimit-unified"
            limits = {"status": "rejected", "representative-claim": "five_hour", "reset": reset}
        headers = {f"{prefix}-{name}": value for name, value in limits.items()}
        return Reply("limit", status=429, headers=headers)


def _kill_all(sage):
    """As a power cut would: none of them sees another die."""
    found = sage.processes()
    for process in found:
        with suppress(psutil.Error):
            process.suspend()
    sage.close()
    return len(found)


def _faults(sage, project, count):
    possible = sorted({f"s{number}" for number in range(count)} - {FAILING, STRANDED})
    (flow,) = sage("flows")["flows"]
    steps = {each["name"]: each for each in flow["steps"]}
    expected = dict.fromkeys(possible, "landed") | {FAILING: "failed", STRANDED: "skipped"}
    for name, step in steps.items():
        if step["status"] != expected[name]:
            yield f"{name} is {step['status']} ({step['reason']})"
        elif name in possible:
            content = f"{name}\n" + "signed\n" * bool(step["review"])
            if project.read(f"{name}.txt") != content:
                yield f"{name} has the wrong content"
    subjects = project.git("log", "--format=%s").split("\n")[:-1]
    if sorted(subjects) != [f"Do {name}" for name in possible]:
        yield f"the commits are {subjects}"
    if sorted(project.read("poem.txt").split("\n")[9:11]) != list(CLASHING):
        yield "the conflict was not resolved with both sides"
    yield from project.git("status", "--short").splitlines()

    trace = sage("trace", "--limit", 100_000)["entries"]
    yield from (f"{each['agent']} asked a person" for each in trace if each["type"] == "request")
    held = {each["runtime"] for each in trace if each["type"] == "held"}
    yield from (f"{runtime} was never held" for runtime in VENDORS if runtime not in held)

    report = sage("report", code=None)
    pressing = [(each["agent"], each["kind"]) for each in report["items"] if each["needs_you"]]
    if (report["landed"], pressing) != (len(possible), [(steps[FAILING]["agent"], "failed")]):
        yield f"the report has {report['landed']} landed, and {pressing}"


def _night(count):
    with scratch() as sage, Model() as model:
        equip(sage)
        for runtime in VENDORS:
            vendors.connect(runtime, sage, model)
        del sage.env["ANTHROPIC_API_KEY"]
        sage.env["CLAUDE_CODE_OAUTH_TOKEN"] = "dummy"  # only a subscription has such limits
        model.default = replies = Vendors()
        project, file = Checkout.new(sage.cwd), sage.root / "night.toml"
        file.write_text(_flow(count))
        for runtime in VENDORS:  # a user has run them before, which leaves files in their folders
            flags = vendors.load(runtime).FLAGS
            sage.finish(sage("create", "by-day", *flags, "--text", "Hello")["task"])
            sage("rm", "by-day", "--force")

        def has_ended():
            return not (sage.home / "flows/night/running").exists()

        def has_landed(number):
            return len(list(sage.home.glob("agents/*/landed.json"))) >= number or has_ended()

        began, killed = time.monotonic(), []
        sage("flow", file, "--no-wait")
        for thirds in (1, 2):  # no sage command runs meanwhile
            until(lambda thirds=thirds: has_landed((count - 2) * thirds // 3), PATIENCE)
            replies.asked.clear()
            until(lambda: replies.asked.is_set() or has_ended(), PATIENCE)
            killed.append(0 if has_ended() else _kill_all(sage))
            sage("flow", file, "--no-wait")
        until(has_ended, PATIENCE)
        took = time.monotonic() - began
        faults = [*_faults(sage, project, count), *["a kill came too late"] * killed.count(0)]
        print(sage.run("report", code=None).stdout, file=sys.stderr)
    name = f"a flow of {count} steps, with two limits, a failure, a conflict and two kills of all"
    measured = f"lost, doubled, asked or misreported: {faults or 'none'}; took {took:.0f} s"
    return Figure(name, measured, "", "none", not faults)


def figures():
    yield _night(STEPS)


if __name__ == "__main__":
    figure = _night(int(sys.argv[1]))
    print(figure.measured)
    sys.exit(not figure.met)
