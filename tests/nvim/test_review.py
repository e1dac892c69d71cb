"""Reviewing and landing an agent's work, by keys."""

import re
from pathlib import Path

import pytest

from tests.support import tools
from tests.support.github import PROJECT, github
from tests.support.sage import until

POEM = "".join(f"line {number}\n" for number in range(1, 101))


@pytest.fixture
def poem(sage, git):
    (poem := sage.cwd / "poem.txt").write_text(POEM)
    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "Begin")
    return poem


def worktree(sage, name):
    return Path(sage("create", name, "-r", "actor", "--worktree")["workdir"])


def reworded(*numbers):
    lines = range(1, 101)
    return "".join(f"{'verse' if each in numbers else 'line'} {each}\n" for each in lines)


def test_hunks_are_kept_discarded_and_commented_on(sage, poem, launch, every_version):
    nvim = launch("poem.txt")
    (theirs := worktree(sage, "worker") / "poem.txt").write_text(reworded(5, 20, 22, 60))
    nvim.command("Sage diff")
    nvim.press("poem.txt +4 -4", "a")
    nvim.shows("poem.txt +3 -3")
    assert (poem.read_text(), nvim.text("poem.txt") + "\n") == (reworded(5), reworded(5))
    nvim.press("└ verse 22", "x")
    nvim.shows("poem.txt +1 -1")
    assert theirs.read_text() == reworded(5, 60)
    nvim.type("u")
    nvim.press("poem.txt +3 -3", "u")
    nvim.shows("poem.txt +4 -4")
    assert (poem.read_text(), theirs.read_text()) == (POEM, reworded(5, 20, 22, 60))

    nvim.type("20GVjc")
    nvim.press("Comment on poem.txt:20-21", "It does not scan<C-s>")
    nvim.press("┃ It does not scan", "5Gc")
    nvim.press("Comment on poem.txt:5", "Never mind<C-s>")
    nvim.press("┃ Never mind", "D")
    until(lambda: "┃ Never mind" not in nvim.screen())
    sage("comment", "worker", "poem.txt:60", "From a terminal")
    nvim.press("┃ From a terminal", "Q")
    nvim.press("poem.txt|60| From a terminal", "j<CR>")
    here = "{ vim.fn.bufname(), vim.fn.line('.'), vim.wo.diff, vim.fn.winnr('$') }"
    until(lambda: nvim.lua(here) == ["sage://worker/after/poem.txt", 60, True, 3])
    nvim.type("gf")
    until(lambda: nvim.lua("vim.fn.expand('%:p')") == str(theirs))
    nvim.press("┃ From a terminal", ":q<CR>:tabnext 2<CR>S")
    nvim.shows("From a terminal (sent)")
    until(lambda: sage.history("worker", "message"))
    nvim.type("60GV:Sage send worker And this<CR>")
    until(lambda: sage.history("worker", "message")[1:])
    comments, selection = (each["payload"]["text"] for each in sage.history("worker", "message"))
    assert "## poem.txt:20-21\n> verse 20\n> line 21\n" in comments
    assert selection.endswith("\npoem.txt:60\n```txt\nverse 60\n```")


def test_only_what_was_read_is_merged(sage, git, poem, launch):
    nvim = launch("poem.txt")
    (theirs := worktree(sage, "worker") / "poem.txt").write_text(reworded(*range(1, 101)))
    nvim.command("Sage diff")
    nvim.press("poem.txt +100 -100", "a")
    nvim.press("That is more than is on the screen", "q")

    theirs.write_text(reworded(5))
    nvim.type("p")
    nvim.press("no longer those that were read", "<Esc>")
    nvim.press("poem.txt +1 -1", "gtAmine<Esc>gtp")
    nvim.says("poem.txt has edits that are not saved")
    assert poem.read_text() == POEM

    nvim.type("gtugtC")
    nvim.press("CTRL-S commits", "ggcGReword<CR><CR>It scans better.<C-s>")
    nvim.shows("Nothing is left to review")
    assert git("log", "-1", "--format=%B") == "Reword\n\nIt scans better."
    assert poem.read_text() == reworded(5)


def test_the_sides_stay_level(sage, poem, nvim):
    theirs = worktree(sage, "worker") / "poem.txt"
    theirs.write_text("new\n" * 7 + reworded(30, 40, 50, 60, 70))
    sage("comment", "worker", "poem.txt:67", "Why?")
    nvim.command("Sage diff")
    nvim.press("poem.txt +12 -5", "Q")
    nvim.press("poem.txt|67| Why?", "<CR>")
    nvim.shows("┃ Why?")
    until(lambda: re.search(r"line 60 .*verse 60.*\n.*Why.*\n.*line 61 .*line 61", nvim.screen()))


def test_without_a_worktree_all_tasks_are_reviewed_and_a_rewind_is_listed(sage, poem, nvim):
    sage("create", "worker", "-r", "actor", "--workdir", sage.cwd)
    for name in "abc":
        sage.ask("worker", f"write {name}.txt new")
    nvim.command("Sage rewind")
    nvim.answer("2: Before 3: write c.txt new", "2")
    nvim.shows("delete c.txt")
    assert (sage.cwd / "c.txt").exists()
    nvim.type("y")
    nvim.says("worker is rewound, with 1 file")

    nvim.command("Sage diff")
    nvim.press("a.txt +1 -0  added by worker, 1 of 2", "A")
    nvim.press("b.txt +1 -0  added by worker, 1 of 1", "X")
    nvim.shows("Nothing is left to review")
    assert sorted(each.name for each in sage.cwd.glob("?.txt")) == ["a.txt"]


@pytest.fixture
def pulls(sage, git, poem):
    sage.link(tools.conda("gh=2.102.0") / "gh")
    git("clone", "-q", "--bare", ".", sage.root / "remote.git")
    git("remote", "add", "origin", sage.root / "remote.git")
    git("remote", "add", "github", PROJECT)
    with github() as (env, opened):
        sage.env |= env
        yield opened


def test_pr_land_and_sync(sage, git, poem, pulls, nvim):
    trees = {name: worktree(sage, name) for name in ("one", "two", "three")}
    for name in ("one", "two"):
        sage.ask(name, f"write {name}.txt new")
    nvim.command("Sage pr one")
    nvim.press("Push sage/one, for a pull request into main?", "y")
    nvim.press("CTRL-S pushes", "ggcGAdd one<C-s>")
    nvim.says(f"Pull request opened: {PROJECT}/pull/1")
    assert pulls[0]["title"] == "Add one"

    nvim.command("Sage land one two verify=test -f one.txt")
    nvim.press("two.txt  +1 -0", "e")
    nvim.press("CTRL-S goes on", "ggcGFirst<C-s>")
    nvim.press("CTRL-S lands", "ggcGSecond<C-s>")
    nvim.says("one landed, two landed")
    assert git("log", "--format=%s") == "Second\nFirst\nBegin"

    nvim.command("Sage sync three")
    nvim.says("Synced one.txt, two.txt")
    assert (trees["three"] / "two.txt").read_text() == "new\n"
