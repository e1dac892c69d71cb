"""Files go out and come back as git data."""

import os
import re
import time
from pathlib import Path

import pytest

from sage_core.cluster.sync import mirror
from sage_core.cluster.sync.origin import Origin
from sage_core.store.home import AgentDir, Home
from tests.cluster.test_turns import SHELL, done
from tests.git.checkout import Checkout
from tests.support.sage import until


def bytes_sent(sage, agent):
    log = (sage.home / f"logs/{agent}.log").read_text()
    return [int(each.replace(",", "")) for each in re.findall(r"([\d,]+) bytes of git data", log)]


def test_every_kind_of_change_comes_back(sage, repo, remote):
    repo.write({"draft.txt": "uncommitted\n", ".env": "KEY=secret\n", "build/kept": "tracked\n"})
    repo.write({".worktreeinclude": ".env\n", ".git/info/exclude": "*.tmp\n"})
    repo.git("add", "--force", "build/kept")
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    (repo.root / "vendor").mkdir()
    here = Checkout(sage.bash("a", SHELL, *remote)["workdir"])
    work = r"""
    cat draft.txt; ls -A | grep -c '^.env$'; git log --format=%s | wc -l; git status --short
    rm poem.txt; mv src lib; chmod +x lib/app.py; ln -s lib/app.py link; echo more >> build/kept
    printf '\0\377\r\n' > 'é "x".bin'; touch build/product scrap.tmp
    git init -q clone; git -c user.name=a -c user.email=a@example.com commit -qam Mine
    """
    assert done(sage.ask("a", work)).split() == ["uncommitted", "0", "2"]
    assert here.git("-c", "core.quotePath=false", "status", "--short", "--ignored").split("\n") == [
        " M build/kept",
        " D poem.txt",
        " D src/app.py",
        "?? lib/",
        "?? link",
        '?? "é \\"x\\".bin"',
        "!! .env",
    ]
    assert (here.root / 'é "x".bin').read_bytes() == b"\0\377\r\n"
    assert os.access(here.root / "link", os.X_OK)
    assert "clone/" in sage.history("a", "error")[0]["payload"]["text"]


def test_a_later_turn_returns_to_its_worker_and_sends_only_what_changed(sage, repo, remote):
    (repo.root / "data.bin").write_bytes(os.urandom(500_000))
    repo.commit()
    here, read = Checkout(sage.bash("a", SHELL, *remote)["workdir"]), "cat poem.txt"
    sage.ask("a", read)
    here.write({"poem.txt": "edited here\n"})
    assert done(sage.ask("a", read)) == "edited here"
    sage.ask("a", read)
    first, edited, unchanged = bytes_sent(sage, "a")
    assert (first > 500_000, 0 < edited < 1000, unchanged) == (True, True, 0)


def test_edits_here_during_a_turn_are_merged_with_it(sage, pair, remote):
    here = Checkout(sage("create", "both", "-r", "puppet", *remote)["workdir"])
    task = sage.send(
        "both",
        """#!
        poem = turn.agent.workdir / "poem.txt"
        (turn.agent.workdir / "early.txt").touch()
        turn.emit(events.tool_result("1", "write", "written"))
        await gate("on")
        poem.write_text(poem.read_text().replace("line 1\\n", "there\\n"))""",
    )
    until((here.root / "early.txt").exists)
    here.reword(20, "here")
    (worker,) = (each for each in pair if each.copy_of("both"))
    (worker.copy_of("both") / "on").touch()
    done(sage.finish(task))
    lines = here.read("poem.txt").splitlines()
    assert (lines[0], lines[-1]) == ("there", "here")


def test_an_edit_on_the_worker_in_the_middle_of_an_exchange_is_kept(tmp_path, repo):
    origin = Origin(AgentDir(Home(tmp_path / "here"), "a"), repo.root)
    (folder := tmp_path / "there/a").mkdir(parents=True)
    copy = mirror.Mirror(Home(folder.parent), folder, origin.describe())
    copy.check_out(*origin.first_pack(*copy.open()))
    repo.reword(20, "here")
    merged, _ = origin.merge_in(*copy.changes_since(origin.shared)[:2])
    Checkout(copy.root).reword(1, "there")
    copy.update(merged, origin.changes_to(merged))
    lines = Checkout(copy.root).read("poem.txt").splitlines()
    assert (lines[0], lines[-1]) == ("there", "here")


def test_changing_what_is_ignored_neither_loses_a_file_nor_sends_a_secret(sage, repo, remote):
    repo.write({".env": "KEY=secret\n", ".worktreeinclude": ".env\n"})
    here = Checkout(sage.bash("a", SHELL, *remote)["workdir"])
    here.write({"out.log": "1\n"})
    work = "echo out.log > .gitignore; for n in 2 3; do echo $n >> out.log; sage ls; done; ls -A"
    assert ".env" not in done(sage.ask("a", work)).split()
    assert (here.read("out.log"), here.read(".env")) == ("1\n2\n3\n", "KEY=secret\n")
    assert done(sage.ask("a", "cat out.log; [ ! -e .env ]")).split() == ["1", "2", "3"]


def test_a_rewind_reaches_the_worker(sage, remote):
    sage.bash("a", SHELL, *remote)
    sage.ask("a", "touch regretted")
    sage.run("rewind", "a", "--to", 0, "--files")
    assert done(sage.ask("a", "ls")).split() == ["poem.txt", "src"]


def test_a_workspace_travels_without_becoming_a_repository(sage, lab, pair):
    workspace = Path(sage.bash("a", SHELL, "--cluster", lab.address)["workdir"])
    (workspace / "in.txt").write_text("hello\n")
    done(sage.ask("a", "tr a-z A-Z < in.txt > out.txt; rm in.txt"))
    assert {path.name: path.read_text() for path in workspace.iterdir()} == {"out.txt": "HELLO\n"}


@pytest.mark.parametrize("history", ["none", "shallow", "sha256"])
def test_an_unusual_repository(sage, lab, pair, history):
    root = sage.root / "unusual"
    if history == "shallow":
        source = Checkout.new(sage.cwd)
        source.reword(1, "again")
        source.commit()
        source.git("clone", "-q", "--depth=1", f"file://{source.root}", root)
    elif history == "sha256":
        Checkout(sage.root).git("init", "-q", "--object-format=sha256", root)
        Checkout.new(root)
    else:
        Checkout.new(root, commit=False)
    agent = sage.bash("a", SHELL, "--cluster", lab.address, "--workdir", root / "src")
    assert done(sage.ask("a", "git log --oneline | wc -l; mv app.py moved.py")) == "1"
    assert os.listdir(agent["workdir"]) == ["moved.py"]


def test_a_worker_sets_up_its_copy_once_in_its_own_way(sage, lab, hire, remote):
    setup = 'worktree_setup = "mkdir -p build; echo once >> build/log"'
    hire(1, "-r", "deaf", prepare=lambda machine: machine.configure(setup))
    sage("create", "a", "-r", "deaf", *remote)
    read = "#!\nsay((turn.agent.workdir / 'build/log').read_text())"
    assert [done(sage.ask("a", read)) for _ in range(2)] == ["once", "once"]


def test_a_worker_forgets_what_has_long_been_unused(tmp_path):
    store, long_ago = tmp_path / "cluster", time.time() - 15 * 24 * 3600
    for name in ("old", "new"):
        (store / "projects" / name).mkdir(parents=True)
        (store / "agents" / name).mkdir(parents=True)
        (store / "agents" / name / "project").write_text(name)
    for folder in ("agents/old", "projects/old", "projects/new"):
        os.utime(store / folder, (long_ago, long_ago))
    mirror.forget_unused(Home(tmp_path))
    assert [path.name for path in store.glob("*/*")] == ["new", "new"]
