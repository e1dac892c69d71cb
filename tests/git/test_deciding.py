"""Keeping and discarding by hunk, with a worktree and without."""

import pytest

from sage_core.api import dispatch
from sage_core.api.caller import Caller
from sage_core.base.errors import SageError
from sage_core.git import checkpoints
from sage_core.git.repo import require
from sage_core.history import log
from sage_core.protocol import events
from sage_core.store.home import Home
from tests.git.checkout import POEM, Checkout
from tests.support import actor

PLACES = pytest.mark.parametrize("worktree", [False, True], ids=["in place", "worktree"])


class Agent:
    """One whose turns this process takes, which is many times quicker than a runner."""

    def __init__(self, sage, worktree):
        made = sage("create", "w", "-r", "bash", "--workdir", ".", *["--worktree"] * worktree)
        self.files = Checkout(made["workdir"])
        self._caller = Caller(Home.open(sage.home), sage.cwd)

    def __call__(self, verb, **arguments):
        return dispatch.call(self._caller, verb, {"agent": "w", **arguments})

    def turn(self, edit):
        folder, repo = self._caller.home.folder("w"), require(self.files.root)
        before = checkpoints.save(repo, "w", folder / "run").commit
        edit()
        after = checkpoints.save(repo, "w", folder / "run").commit
        ends = [events.event("turn", checkpoint=before), events.event("checkpoint", commit=after)]
        log.append(folder.history, ends, f"t-{after[:8]}")


@PLACES
def test_every_kind_of_change_can_be_discarded_alone_and_put_back(sage, project, worktree):
    project.write({"old name": POEM.upper(), "gone": "bye\n", "image": b"\0one", "run": "#!\n"})
    project.commit()
    agent = Agent(sage, worktree)
    files, start = agent.files, agent.files.files()

    def edit():
        files.write({"old name": None, "new name": POEM.upper(), "gone": None, "image": b"\0two"})
        files.write({"deep/new": "hello\n"})
        files.reword(2, "first")
        files.reword(18, "second")
        (files.root / "run").chmod(0o755)

    agent.turn(edit)
    edited, read = files.files(), agent("diff", all=True)
    assert len(read["hunks"]) == 7
    for number, hunk in enumerate(read["hunks"], 1):
        agent("discard", only=[hunk["id"]])
        left = agent("diff", all=True)["hunks"]
        assert [each["id"] for each in left] == [each["id"] for each in read["hunks"][number:]]
    assert files.files() == start
    for _ in read["hunks"]:
        agent("discard", undo=True)
    assert (files.files(), agent("diff", all=True)["id"]) == (edited, read["id"])
    assert agent("discard", only=["deep"], expect=read["id"])["files"] == ["deep/new"]
    with pytest.raises(SageError, match="no longer those that were read"):
        agent("discard", expect=read["id"])


def test_a_discard_spares_the_users_lines_and_is_told_once(sage, project):
    actor.install(sage)
    sage("create", "w", "-r", "actor", "--workdir", ".")
    sage.ask("w", "write one 1; write two 2")
    project.write({"two": "mine\n"})
    assert "later edits too, in two" in sage.run("discard", "w", code=1).stderr
    assert "no changed file or hunk three" in sage.run("discard", "w", "three", code=1).stderr
    assert "--undo" in sage.run("discard", "w", "one").stderr
    assert ((project.root / "one").exists(), project.read("two")) == (False, "mine\n")
    sage.ask("w", "say next")
    sage.ask("w", "say last")
    told, after = (each["payload"]["text"] for each in sage.history("w", "message")[1:])
    assert ("out of one." in told, told.endswith("\n-1\n"), after) == (True, True, "say last")
