"""Today's code takes over from the first release, which these tests really run."""

import sys

import pytest

from tests.git.checkout import POEM, Checkout
from tests.support import release, tools
from tests.support.sage import BIN, until
from tests.support.tools import UV


@pytest.fixture
def project(sage):
    release.install_puppet(sage)
    project = Checkout.new(sage.cwd)
    project.git("config", "user.name", "A User")
    project.git("config", "user.email", "user@example.com")
    return project


@pytest.fixture
def venv(tmp_path):
    tools.run(*UV, "venv", "--python", sys.executable, tmp_path / "venv")
    tools.run(*UV, "pip", "install", "--python", tmp_path / "venv", release.wheel())
    return tmp_path / "venv"


def run_on(sage, programs):
    sage.programs = programs
    sage.env["PATH"] = f"{sage.root / 'bin'}:{programs}"
    sage.env.pop("PYTHONPATH", None)  # the release is not held to today's rules for loops


def writes(path, text):
    return f"#!\n(turn.agent.workdir / {path!r}).write_text({text!r})\nsay('wrote {path}')"


def test_tasks_in_flight_are_not_lost_when_the_code_is_replaced(sage, project, venv, wheel):
    run_on(sage, venv / "bin")
    sage.configure("[limits]\nrunning = 8\n")
    sage.bash("script", "touch at-script; until [ -e script ]; do sleep 0.02; done; cat", "-C", ".")
    for name in ("plain", "asking", "calling"):
        sage("create", name, "-r", "puppet", "-C", ".")
    in_flight = [
        sage.send("script", "over"),
        sage.send("plain", "#!\nawait gate('plain')\nsay('over')", "--verify", "true"),
        sage.send("asking", "#!\nassert await turn.ask(Request('Bash', 'make'))\nsay('over')"),
        sage.send(
            "calling", "#!\nawait gate('calling')\nawait turn.call('status', {})\nsay('over')"
        ),
    ]
    agents, gates = ["script", "plain", "asking", "calling"], ["script", "plain", "calling"]
    queued = [sage.send(name, "sent before") for name in agents]
    (request,) = sage.finish(in_flight[2])["requests"]
    until(lambda: all((sage.cwd / f"at-{gate}").exists() for gate in gates))

    tools.run(*UV, "pip", "install", "--python", venv, "--reinstall-package", "sage-agents", wheel)
    queued += [sage.send(name, "sent after") for name in agents]
    sage("approve", request["id"])
    for gate in gates:
        (sage.cwd / gate).touch()

    for task in map(sage.finish, in_flight):
        # The release imports its verbs on a turn's first call, and by now they have moved.
        cut_short = task["agent"] == "calling" and "ImportError" in (task["error"] or "")
        if task["status"] == "interrupted" or cut_short:
            task = sage.finish(sage("retry", task["id"])["id"])
        assert (task["status"], task["error"], task["output"]) == ("done", None, "over"), task
    for task in map(sage.finish, queued):
        assert (task["status"], task["error"]) == ("done", None), task
        assert task["output"].endswith(task["text"])


def test_work_that_the_release_left_is_reviewed_merged_and_rewound(sage, project):
    today = dict(sage.env)
    run_on(sage, release.programs())
    worktree = Checkout(sage("create", "w", "-r", "puppet", "--worktree")["workdir"])
    sage.ask("w", writes("merged.txt", "0\n"))
    sage("merge", "w", "--commit")
    for name in ("one.txt", "two.txt", "three.txt"):
        sage.ask("w", writes(name, f"{name}\n"))
    twin = Checkout(sage("fork", "w", "twin", "--to", 2)["workdir"])
    sage.ask("twin", writes("poem.txt", POEM.replace("line 1\n", "the twin's\n")))
    sage("rewind", "w", "--to", 3, "--files")
    sage("create", "here", "-r", "puppet", "-C", ".")
    for name in ("first.txt", "second.txt"):
        sage.ask("here", writes(name, "in place\n"))
    sage("stop", "--all")
    sage.close()

    sage.programs, sage.env = BIN, today

    def changed(agent):
        return [each["path"] for each in sage("diff", agent)["files"]]

    assert changed("w") == ["one.txt", "two.txt"]
    assert changed("twin") == ["one.txt", "poem.txt"]
    assert changed("here") == ["second.txt"]

    assert sage("rewind", "w", "--undo")["files"] == ["three.txt"]
    assert len(sage("history", "w")["turns"]) == 4
    assert worktree.read("three.txt") == "three.txt\n"
    assert sorted(sage("rewind", "w", "--to", 2, "--files")["files"]) == ["three.txt", "two.txt"]
    assert changed("w") == ["one.txt"]
    assert sage("rewind", "here", "--to", 1, "--files")["files"] == ["second.txt"]
    assert (project.root / "first.txt").exists()
    assert not (project.root / "second.txt").exists()

    assert sage("merge", "w", "--commit")["files"] == ["one.txt"]
    assert project.git("show", "HEAD:one.txt") == "one.txt"
    project.reword(20, "the user's")
    assert sage("merge", "twin")["status"] == "merged"
    assert project.read("poem.txt") == twin.read("poem.txt").replace("line 20", "the user's")

    assert sage.ask("w", writes("four.txt", "4\n"))["status"] == "done"
    assert changed("w") == ["four.txt"]
    sage("rm", "twin")
    assert not twin.root.exists()
