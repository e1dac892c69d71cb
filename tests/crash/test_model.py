"""The store against a simple model, with the test playing the runner's part step by step."""

import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from sage_core.api import dispatch
from sage_core.api.caller import Caller
from sage_core.base import files, locks
from sage_core.process import reaper
from sage_core.protocol.tasks import (
    FINAL,
    Ending,
)
from sage_core.store import inbox, lifecycle, stopping, supervisor
from sage_core.store.home import AgentDir, Home
from sage_core.store.settings import Settings
from sage_core.store.task import Task
from sage_core.store.transaction import transaction

PICK = st.integers(0, 50)


class Store(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.folder = AgentDir(Home.open(self.root), "w")
        self.folder.inbox.mkdir(parents=True)
        Settings("bash", str(self.root), [], [], {}).write(self.folder.path)
        self.patches = [mock.patch.object(supervisor, "wake"), mock.patch.object(reaper, "end")]
        for patch in self.patches:
            patch.start()
        self.runner = self.queue = None
        # The model.
        self.status, self.attempts, self.keys = {}, {}, {}
        self.order, self.running, self.halted, self.restarting = [], None, False, False

    def teardown(self):
        for patch in self.patches:
            patch.stop()
        if self.runner:
            os.close(self.runner)
        shutil.rmtree(self.root)

    def call(self, verb, **arguments):
        return dispatch.call(Caller(self.folder.home, self.root), verb, arguments)

    def among(self, *statuses):
        return [task for task, status in self.status.items() if status in statuses]

    def enqueue(self, task, place):
        self.status[task] = "queued"
        self.attempts[task] = self.attempts.get(task, 0) + 1
        self.order.insert(place, task)

    def stops(self, status):
        if self.halted:
            self.status[self.running] = "done" if status == "done" else "cancelled"
        elif self.restarting:
            self.enqueue(self.running, 0)
        else:
            self.status[self.running] = status
        self.running, self.halted = None, False

    @rule(key=st.sampled_from([None, None, "a", "b"]))
    def send(self, key):
        task = self.call("send", agent="w", text="x", key=key)["id"]
        if key in self.keys:
            assert task == self.keys[key]
        else:
            self.enqueue(task, len(self.order))
            self.keys |= {key: task} if key else {}

    @precondition(lambda self: not self.running and not self.restarting)
    @rule()
    def claim(self):
        if not self.runner:
            self.runner = locks.acquire(self.folder / "run/runner")
            self.queue = inbox.Queue()
        with transaction(self.folder) as tx:
            task = self.queue.first(tx)
            assert (task and task.id) == (self.order.pop(0) if self.order else None)
            if task:
                lifecycle.claim(tx, task, live=False)
                self.running, self.status[task.id] = task.id, "running"

    @precondition(lambda self: self.running)
    @rule(status=st.sampled_from(["done", "failed"]))
    def finish(self, status):
        task = Task(self.folder, self.running)
        with transaction(self.folder) as tx:
            lifecycle.conclude(tx, task, lifecycle.ending(task, Ending(status)), "")
        self.stops(status)

    @precondition(lambda self: self.runner)
    @rule()
    def runner_dies(self):
        os.close(self.runner)
        self.runner = None
        if self.running:
            self.stops("interrupted")

    @precondition(lambda self: self.order)
    @rule(pick=PICK)
    def cancel_queued(self, pick):
        task = self.order.pop(pick % len(self.order))
        self.call("cancel", task=task)
        self.status[task] = "cancelled"

    @precondition(lambda self: self.running)
    @rule()
    def ask_to_cancel(self):
        with transaction(self.folder) as tx:
            stopping.halt(tx, Task(self.folder, self.running), Ending("cancelled", "asked"))
        self.halted = True

    @precondition(lambda self: self.among("failed", "cancelled", "interrupted"))
    @rule(pick=PICK)
    def retry(self, pick):
        candidates = self.among("failed", "cancelled", "interrupted")
        self.call("retry", task=(task := candidates[pick % len(candidates)]))
        self.enqueue(task, len(self.order))

    @rule()
    def hard_steer(self):
        if not self.restarting:
            files.write_json(self.folder / lifecycle.RESTART, {"text": "steer"})
            self.restarting = True
        elif not self.running:
            stopping.finish_restart(self.folder)
            self.restarting = False

    @rule()
    def lose_the_counter(self):
        (self.folder / "run/counter").unlink(missing_ok=True)

    @rule()
    def clean(self):
        ended = self.among(*FINAL)
        assert self.call("clean", older_than=0)["tasks"] == len(ended)
        self.status = {task: status for task, status in self.status.items() if task not in ended}
        self.keys = {key: task for key, task in self.keys.items() if task not in ended}

    @invariant()
    def the_store_agrees(self):
        seen = {t["id"]: (t["status"], t["attempt"]) for t in self.call("tasks", limit=99)["tasks"]}
        assert seen == {task: (status, self.attempts[task]) for task, status in self.status.items()}
        (agent,) = self.call("status")["agents"]
        assert (agent["task"], agent["queued"]) == (self.running, len(self.order))


TestStore = Store.TestCase
TestStore.settings = settings(max_examples=40, stateful_step_count=30)
