"""Comments follow their code, go to the agent as one task, and can come from another vendor."""

import pytest

from sage_core.store.comments import follow
from tests.git.checkout import POEM, Checkout
from tests.support import actor, vendors
from tests.support.model import Reply


def places(review):
    return [(c["path"], c["start"], c["end"], c["outdated"]) for c in review["comments"]]


@pytest.mark.parametrize(
    ("today", "followed"),
    [
        ("abcde", (2, 3, False)),
        ("XYabcde", (4, 5, False)),
        ("bcde", (1, 2, False)),
        ("abXcde", (2, 4, True)),
        ("aXYZde", (2, 4, True)),
        ("ade", (2, 2, True)),
        ("", (1, 1, True)),
    ],
)
def test_where_the_lines_of_a_comment_go(today, followed):
    assert follow(2, 3, list("abcde"), list(today)) == followed


def test_a_round_of_comments(sage, project):
    actor.install(sage)
    files = Checkout(sage("create", "w", "-r", "actor", "--worktree")["workdir"])
    sage.ask("w", "write early 1")
    for place, code, words in [
        ("poem.txt:21", 2, "has lines 1 to 20"),
        ("../../../project/poem.txt:1", 2, "is not a place in"),
        ("missing:1", 1, "not a file of text"),
    ]:
        assert words in sage.run("comment", "w", place, "No", code=code).stderr
    assert "no open comments" in sage.run("review", "w", "--send", code=1).stderr
    sage("comment", "w", "poem.txt:5-6", "Make these rhyme")
    sage("comment", "w", "poem.txt:9", "Too short")
    sage("comment", "w", "--delete", sage("comment", "w", "early", "Never mind")["id"])

    verses = ("title\n" + POEM.replace("line 9", "longer")).replace("\n", "\r\n")
    files.write({"poem.txt": b"\xef\xbb\xbf" + verses.encode()})
    assert places(sage("review", "w")) == [("poem.txt", 6, 7, False), ("poem.txt", 10, 10, True)]
    (files.root / "poem.txt").rename(files.root / "verses.txt")
    assert "verses.txt:6-7" in sage.run("review", "w").stdout

    sent = sage("review", "w", "--send")
    task = sage.finish(sent["task"])
    assert "## verses.txt:6-7\n> line 5\n> line 6\n\nMake these rhyme" in task["text"]
    assert {(c["state"], c["task"]) for c in sent["comments"]} == {("sent", task["id"])}
    sage.ask("w", "write late 2")
    assert [each["path"] for each in sage("diff", "w", "--since-review")["files"]] == ["late"]


def test_an_agent_can_have_its_workers_code_reviewed(sage, project):
    sage.bash("lead", 'eval "$(cat)"', "-r", "bash", "--workdir", ".")
    actor.install(sage)
    sage.ask("lead", "sage create w -r actor --worktree && sage call w 'write new 1'")
    task = sage.ask("lead", "sage review w --by actor && sage comment w new:1 Why")
    assert task["status"] == "done", task
    assert [each["from"] for each in sage("review", "w")["comments"]] == ["lead"]


@pytest.mark.parametrize("vendor", ["codex", "claude-code"])
def test_another_vendor_reviews_without_the_right_to_edit(sage, model, project, vendor):
    cli = vendors.connect(vendor, sage, model)
    files = Checkout(sage("create", "w", "-r", "bash", "--worktree")["workdir"])
    assert "no changes to review" in sage.run("review", "w", "--by", vendor, code=1).stderr
    files.reword(3, "a mistake")
    answer = "Two things.\n- **poem.txt:3**: It is wrong.\n  Put it back.\n- nowhere.py:1: Add it."
    model.script(cli.run("git log --format=subject:%s"), cli.write(f"{files.root}/x", "1"), answer)
    review = sage("review", "w", "--by", *cli.FLAGS[1:])
    assert [(c["from"], c["path"], c["start"], c["text"]) for c in review["comments"]] == [
        (vendor, "", 0, "Two things."),
        (vendor, "poem.txt", 3, "It is wrong.\n  Put it back."),
        (vendor, "", 0, "nowhere.py:1: Add it."),
    ]
    assert "+a mistake" in model.requests[-1].text
    assert "subject:Work" in model.requests[-1].text
    assert (files.git("status", "--short"), review["reviewing"]) == (" M poem.txt", [])
    assert [agent["name"] for agent in sage("status")["agents"]] == ["w"]


def test_a_review_that_fails_says_so_and_leaves_nobody(sage, model, project):
    cli = vendors.connect("codex", sage, model)
    Checkout(sage("create", "w", "-r", "bash", "--worktree")["workdir"]).reword(3, "new")
    model.default = lambda _: Reply("no such model", status=400)
    assert "did not finish" in sage.run("review", "w", "--by", *cli.FLAGS[1:], code=1).stderr
    assert (len(sage("status")["agents"]), sage("review", "w")["comments"]) == (1, [])
