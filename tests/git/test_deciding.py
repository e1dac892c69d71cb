"""Keeping and discarding by hunk, with a worktree and without."""

import random
from contextlib import nullcontext
from functools import partial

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


SLOTS = range(4)


def page(theirs, mine):
    """A file of slots, far enough apart to be a hunk each. The user's line is within the hunk."""
    lines = []
    for slot in SLOTS:
        filler = [f"filler {slot}.{number}" for number in range(6)]
        lines += [f"slot {slot}", *theirs[slot], f"gap {slot}", *mine[slot], *filler]
    return "".join(f"{line}\n" for line in lines)


@PLACES
def test_no_order_of_decisions_loses_a_line_or_doubles_one(sage, project, worktree, seed):
    dice = random.Random(seed)
    kept = {slot: [f"original {slot}"] for slot in SLOTS}
    present, mine = dict(kept), {slot: [] for slot in SLOTS}
    project.write({"page": page(kept, mine)})
    project.commit()
    agent, beside = Agent(sage, worktree), dict(mine) if worktree else mine
    keeps, discards, story = [], [], []

    def fresh(who):
        return [f"{who} {len(story)}.{number}" for number in range(dice.randrange(3))]

    for _ in range(16):
        diff, pending = agent("diff", all=True), [s for s in SLOTS if kept[s] != present[s]]
        assert len(diff["hunks"]) == len(pending), story
        for hunk, slot in zip(diff["hunks"], pending, strict=True):
            rows = [row for row in hunk["patch"].splitlines() if row[0] in "+-"]
            assert rows == [*(f"-{x}" for x in kept[slot]), *(f"+{x}" for x in present[slot])], (
                story
            )

        steps = ["turn", "user", *["keep", "discard"] * min(len(pending), 2)]
        step = dice.choice([*steps, *["unkeep"] * bool(keeps), *["restore"] * bool(discards)])
        slot = dice.choice(pending if step in ("keep", "discard") else SLOTS)
        story.append((step, slot))
        if step == "turn":
            present |= {each: fresh(f"agent {each}") for each in dice.sample(SLOTS, 3)}
            agent.turn(partial(agent.files.write, {"page": page(present, beside)}))
        elif step == "user":
            mine[slot] = fresh("user")
            project.write({"page": page(kept if worktree else present, mine)})
        elif step == "keep":
            agent("merge", only=[diff["hunks"][pending.index(slot)]["id"]], expect=diff["id"])
            keeps.append({slot: kept[slot]})
            kept[slot] = present[slot]
        elif step == "discard":
            only = [diff["hunks"][pending.index(slot)]["id"]]
            agent("discard", all=True, only=only, expect=diff["id"])
            discards.append((slot, present[slot], kept[slot]))
            present[slot] = kept[slot]
        elif step == "unkeep":
            agent("merge", undo=True)
            kept |= keeps.pop()
        else:
            slot, taken, left = discards[-1]
            may = present[slot] in (taken, left)
            with nullcontext() if may else pytest.raises(SageError, match="edited since"):
                agent("discard", undo=True)
                present[slot] = discards.pop()[1]

        assert agent.files.read("page") == page(present, beside), story
        assert project.read("page") == page(kept if worktree else present, mine), story


def test_keeping_in_place_takes_a_change_off_every_diff_and_writes_nothing(sage, project):
    agent = Agent(sage, worktree=False)
    agent.turn(partial(project.write, {"one": "1\n"}))
    agent.turn(partial(project.write, {"two": "2\n", "three": "3\n"}))
    state = project.state()
    assert agent("merge", only=["two"])["files"] == ["two"]
    assert [each["path"] for each in agent("diff")["files"]] == ["three"]
    assert [each["path"] for each in agent("diff", all=True)["files"]] == ["one", "three"]
    assert (project.state(), agent("discard", all=True)["files"]) == (state, ["one", "three"])
    assert project.read("two") == "2\n"
