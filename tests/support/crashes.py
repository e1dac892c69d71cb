"""The crash matrix: operations, a fault at any one of their writes, and what must hold after."""

import json
import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import psutil

from sage_core.api import dispatch
from sage_core.api.caller import Caller
from sage_core.store import launcher
from sage_core.store.home import Home
from tests.support import git_crashes, resident, wire
from tests.support.sage import scratch, until

HANDLER = """
handle_message() {
  read -r text
  echo "began $text" >> ledger
  (trap '' INT; exec setsid sleep 600) >/dev/null 2>&1 &
  [[ $text == dies-early ]] && kill -9 $$
  echo "answer to $text"
  [[ $text == dies-late ]] && kill -9 $$
  if [[ $text == held* ]] && ! grep -q calmly; then until [[ -e go ]]; do sleep 0.02; done; fi
  echo "ended $text" >> ledger
}
"""
_PAST_EVERY_STEP = b"." * 10_000
KINDS = {"door": ("kill", "full", "stuck"), "runner": ("kill", "massacre", "full", "stuck")}
KINDS["git"] = ("kill", "hangup", "terminate")


class Fault(NamedTuple):
    scenario: str
    role: str
    step: int
    kind: str


class Trial:
    """One scenario in a scratch home. Steps count from `arm()`, so the set-up is spared."""

    def __init__(self, sage, fault):
        self.sage = sage
        self.acknowledged = {}
        self.reruns = Counter()
        self.steps = None
        """Set by a scenario that disarms early."""
        self._tally = sage.root / "tally"
        self._tally.write_bytes(_PAST_EVERY_STEP)
        self._faulty = {
            "PYTHONPATH": str(Path(__file__).with_name("faults")),
            "FAULT": f"{fault.role} {fault.step} {fault.kind} {self._tally}",
        }
        self.caller = Caller(Home.open(sage.home), sage.cwd)

    def arm(self):
        self._tally.write_bytes(b"")

    def disarm(self):
        steps = self._tally.stat().st_size
        self._tally.write_bytes(_PAST_EVERY_STEP)
        return steps

    def call(self, verb, **arguments):
        """A call that meets no fault itself. A runner that it starts may."""
        with (
            mock.patch.dict(os.environ, self.sage.env | self._faulty, clear=True),
            mock.patch.object(launcher, "_LINGER", 0),  # as for a command, which ends at once
        ):
            return dispatch.call(self.caller, verb, arguments)

    def command(self, *args):
        """What `sage` answered, or None if it died or said why it could not."""
        done = self.sage.run(*args, "--json", env=self._faulty, code=None)
        assert done.returncode in (0, -1, -9, -15) or done.stderr.startswith("sage: "), done.stderr
        return json.loads(done.stdout) if done.returncode == 0 else None

    def through(self, door, verb, **arguments):
        with door(self.sage, self._faulty) as client, suppress(wire.Refused):
            return client.call(verb, **arguments)

    def agent(self, name, **settings):
        self.call("create", name=name, runtime="bash", workdir=".", **settings)
        (self.sage.folder(name) / "handler.sh").write_text(HANDLER)

    def send(self, agent, text):
        self.acknowledged[text] = self.call("send", agent=agent, text=text)["id"]
        if text.startswith("held"):
            until(lambda: f"answer to {text}" in self.sage.said(agent))
        return self.acknowledged[text]

    def expect(self, text, task):
        if task:
            self.acknowledged[text] = task.get("task") or task["id"]

    def ledger(self):
        path = self.sage.cwd / "ledger"
        return Counter(path.read_text().splitlines() if path.exists() else [])


def send(trial):
    trial.arm()
    trial.expect("one", trial.command("send", "w", "one"))


def send_again_with_a_key(trial):
    trial.arm()
    first = trial.command("send", "w", "one", "--key", "k")
    trial.expect("one", again := trial.call("send", agent="w", text="one", key="k"))
    assert first is None or first["id"] == again["id"]


def spawn_again_with_a_key(trial):
    trial.arm()
    trial.command("create", "new", "--text", "echoed", "--key", "k")
    trial.expect("echoed", trial.call("create", name="new", runtime="bash", text="echoed", key="k"))


def send_through_mcp(trial):
    trial.arm()
    trial.expect("one", trial.through(wire.mcp, "send", agent="w", text="one"))


def send_through_lsp(trial):
    trial.arm()
    trial.expect("one", trial.through(wire.lsp, "send", agent="w", text="one"))


def drop(trial):
    (path := trial.sage.folder("w") / "inbox/note.txt").write_text("dropped")
    os.utime(path, (0, 0))
    trial.acknowledged["dropped"] = None
    trial.arm()
    trial.command("status")
    until(lambda: trial.call("status") and not path.exists())


def runtime_dies(trial):
    trial.arm()
    for text in ("dies-early", "dies-late"):
        trial.send("w", text)


def cancel(trial):
    running, queued = trial.send("w", "held"), trial.send("w", "behind")
    trial.arm()
    for task in (queued, running):
        answer = trial.command("cancel", task)
        assert answer is None or answer["status"] not in ("queued", "running")


def retry(trial):
    trial.call("cancel", task=(task := trial.send("w", "held")))
    (trial.sage.cwd / "go").touch()
    trial.reruns["held"] = 1
    trial.arm()
    if answer := trial.command("retry", task):
        assert answer["attempt"] == 2


def hard_steer(trial):
    trial.agent("child", parent="w")
    task = trial.send("w", "held")
    trial.send("child", "held-below")
    trial.reruns["held"] = 1
    trial.arm()
    if trial.command("steer", "w", "calmly", "--restart"):
        assert (trial.sage.folder("w") / "steer.md").read_text() == "calmly\n"
        assert trial.call("result", task=task)["attempt"] == 2


def stop_and_clean(trial):
    trial.agent("gone")
    trial.call("wait", tasks=[trial.call("send", agent="w", text="old")["id"]])
    trial.send("w", "held")
    trial.send("w", "behind")
    trial.arm()
    for command in (["clean", "--older-than", 0], ["stop", "w"], ["rm", "gone"]):
        trial.command(*command)


def warm_session(trial):
    """Open a session, leave a server in it, use it again, change it for another, and close that."""
    resident.install(trial.sage)
    trial.call("create", name="warm", runtime="resident", workdir=".")
    trial.arm()
    for model in ("one", "one", "another"):
        trial.call("set", agent="warm", model=model)
        task = trial.call("send", agent="warm", text="serve")["id"]
        trial.call("wait", tasks=[task], timeout=60)
    trial.call("stop", agent="warm")


SCENARIOS = {
    each.__name__: (each, roles)
    for each, roles in (
        (send, ("door", "runner")),
        (send_again_with_a_key, ("door",)),
        (spawn_again_with_a_key, ("door",)),
        (send_through_mcp, ("door",)),
        (send_through_lsp, ("door",)),
        (drop, ("runner",)),
        (runtime_dies, ("runner",)),
        (cancel, ("door", "runner")),
        (retry, ("door", "runner")),
        (hard_steer, ("door", "runner")),
        (stop_and_clean, ("door", "runner")),
        (warm_session, ("runner",)),
        *((each, ("git",)) for each in git_crashes.SCENARIOS),
    )
}


def run(fault, **env):
    """Play a scenario with a fault, check what must hold, and tell how many writes it made."""
    with scratch() as sage:
        sage.env |= env
        trial = Trial(sage, fault)
        trial.agent("w")
        SCENARIOS[fault.scenario][0](trial)
        (sage.cwd / "go").touch()
        _drain(trial)
        steps = trial.disarm() if trial.steps is None else trial.steps
        _check(trial)
        return steps


def faults(scenario, role):
    """Every fault of one row of the matrix, as counted in a run that has none."""
    steps = run(Fault(scenario, role, 0, "kill"))
    assert steps, f"{scenario} wrote nothing as {role}"
    return [
        Fault(scenario, role, step, kind) for step in range(1, steps + 1) for kind in KINDS[role]
    ]


def rows():
    return [(name, role) for name, (_, roles) in SCENARIOS.items() for role in roles]


def _drain(trial):
    names = [agent["name"] for agent in trial.call("status")["agents"]]
    for name in names:
        if (trial.sage.folder(name) / "stopped").exists():
            trial.call("start", agent=name)
    assert not trial.call("wait", agents=names, timeout=60)["timed_out"]


def _check(trial):
    sage = trial.sage
    _drain(trial)
    tasks = [trial.call("result", task=each["id"]) for each in trial.call("tasks")["tasks"]]
    ledger = trial.ledger()
    for text, task_id in trial.acknowledged.items():
        found = [task["id"] for task in tasks if task["text"] == text]
        assert len(found) == 1, f"{text} became {len(found)} tasks"
        assert task_id in (None, found[0])
    for task in tasks:
        text = task["text"] or "old"
        assert task["status"] not in ("queued", "running")
        assert ledger[f"began {text}"] <= task["attempt"] <= 1 + trial.reruns[text], "it ran twice"
        if task["status"] == "done" and task["agent"] not in ("new", "warm"):
            assert ledger[f"ended {text}"], "done was not earned"
            assert task["output"] in (f"answer to {text}\n", "" if text == "old" else None)
    for path in sage.home.rglob("[!.]*.json"):
        json.loads(path.read_text())
    assert not [p for p in sage.processes() if _is_sleeper(p)], "a task's process was left"

    after = trial.call("send", agent="w", text="after")["id"]
    assert trial.call("wait", tasks=[after], timeout=60)["tasks"][0]["status"] == "done"
    assert trial.call("peek", agent="w")["events"][-1]["payload"]["id"] == after
    for task in tasks:
        assert trial.call("result", task=task["id"]) == task, "its outcome changed"
    for agent in trial.call("status")["agents"]:
        trial.call("stop", agent=agent["name"])
    until(lambda: not sage.processes())


def _is_sleeper(process):
    with suppress(psutil.Error):
        return process.cmdline() == ["sleep", "600"]
