"""`diff`, `merge` and `race`, through the command line, with agents that run their text."""

import os
import signal
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.git.checkout import POEM, Checkout
from tests.support.sage import until

SHELL = 'eval "$(cat)"'


@pytest.fixture
def worker(sage, project):
    return Checkout(sage.bash("w", SHELL, "--worktree")["workdir"])


def test_a_diff_shows_all_kinds_of_change_and_applies(sage, project, worker):
    worker.reword(2, "committed")
    worker.commit()
    worker.git("mv", "src/app.py", "src/é main.py")
    worker.write({"logo.png": b"\x89\0\1", "old.txt": b"caf\xe9\r\n", ".env": "ignored"})
    files = sage("diff", "w", "--stat")["files"]
    assert [(f["path"], f["status"], f["added"], f["binary"]) for f in files] == [
        ("logo.png", "added", 0, True),
        ("old.txt", "added", 1, False),
        ("poem.txt", "modified", 1, False),
        ("src/é main.py", "renamed", 0, False),
    ]
    assert "-line 2\n+committed\n" in sage.run("diff", "w").stdout
    assert "src/app.py → src/é main.py" in sage.run("diff", "w", "--stat").stdout
    project.git("apply", input=sage.run("diff", "w", "--binary").stdout)
    assert project.files() | {".env": (b"ignored", False)} == worker.files()


def test_a_diff_gives_editors_a_file_before_and_after(sage, worker):
    worker.write({"poem.txt": None, "*": "ü\r\n".encode("utf-16"), "bin": b"\0\1\0\0\2"})

    def texts(path):
        one = sage("diff", "w", path)
        assert one["patch"].count("diff --git") == 1
        return one["before"], one["after"]

    assert [*map(texts, ("./poem.txt", "*", "bin"))] == [(POEM, ""), ("", "ü\n"), ("", None)]
    assert "has not changed ../x" in sage.run("diff", "w", "../x", code=1).stderr


def test_without_a_worktree_a_diff_is_that_of_the_last_task(sage, project):
    project.make_dirty()
    sage.bash("w", SHELL, "--workdir", "src")
    assert sage("diff", "w")["files"] == []
    sage.ask("w", "touch first")
    sage.ask("w", "touch second")
    assert [each["path"] for each in sage("diff", "w")["files"]] == ["src/second"]
    assert "has no worktree" in sage.run("merge", "w", "--commit", code=1).stderr


def test_outside_a_repository(sage):
    assert "git init" in sage.run("create", "w", "--worktree", code=1).stderr
    sage("create", "w")
    assert "does not work in a git repository" in sage.run("diff", "w", code=1).stderr


def test_merge_and_then_remove(sage, project, worker):
    sage.ask("w", "echo hello > new")
    assert "unmerged work in new" in sage.run("rm", "w", code=1).stderr
    assert sage.run("merge", "w", "--commit").stdout == "new\n"
    assert project.git("log", "-1", "--format=%s") == "echo hello > new"
    assert sage("diff", "w")["files"] == []
    sage("rm", "w")
    assert not worker.root.exists()
    assert project.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"


def test_a_conflict_is_handed_back_to_the_agent(sage, project, worker):
    sage.bash("x", "grep -q poem.txt && sed -i.old '/^[<=>]/d' poem.txt && rm *.old", "--worktree")
    Checkout(sage.agent("x")["workdir"]).reword(3, "agent")
    project.reword(3, "user")
    assert sage.run("merge", "x", code=1).stdout == "poem.txt\n"
    assert sage.finish(sage("merge", "x", "--resolve", code=1)["task"])["status"] == "done"
    sage("merge", "x")
    assert project.read("poem.txt") == POEM.replace("line 3\n", "user\nagent\n")


def test_a_rewind_past_a_hand_back_does_not_undo_the_users_work(sage, project, worker):
    sage.ask("w", "touch early")
    sage.ask("w", "echo agent > poem.txt")
    project.write({"poem.txt": "user\n", "later": ""})
    sage.finish(sage("merge", "w", "--resolve", code=1)["task"])
    sage("rewind", "w", "--to", 1, "--files")
    assert sage("merge", "w")["files"] == ["early"]


def test_a_child_starts_from_its_parents_files_and_merges_into_them(sage, project, worker):
    task = sage.ask("w", "touch plan && sage create child --worktree")
    assert task["status"] == "done", task
    child = Checkout(sage.agent("child")["workdir"])
    child.write({"plan": "carried out"})
    assert "child merges into" in sage.run("rm", "w", code=1).stderr
    assert sage.ask("w", "sage merge child")["output"].strip() == "plan"
    assert (worker.read("plan"), project.git("status", "--short")) == ("carried out", "")


def test_an_agent_merges_only_within_its_rights(sage, worker):
    sage("create", "child", "--parent", "w", "--worktree")

    def refusal(agent, *args):
        return sage.run("merge", *args, env={"SAGE_AGENT_NAME": agent}, code=1).stderr

    assert "only its own descendants" in refusal("child", "w")
    assert "git commit" in refusal("w", "child", "--commit")


def test_the_set_up_command_runs_in_the_worktree(sage, project):
    sage.configure('worktree_setup = "mkdir build && pwd > build/ready"')
    tree = Checkout(sage("create", "w", "--worktree")["workdir"])
    assert tree.read("build/ready") == f"{tree.root}\n"
    sage.configure('worktree_setup = "echo no compiler >&2; false"')
    assert "no compiler" in sage.run("create", "x", "--worktree", code=1).stderr
    assert project.git("branch", "--format=%(refname:short)").split() == ["main", "sage/w"]


def test_pytest_in_a_worktree_imports_the_worktrees_code(sage, project):
    project.write({"src/app.py": "WHERE = 'main'\n", ".gitignore": ".venv\n__pycache__\n"})
    project.write({"test_app.py": "import app\ndef test(): assert app.WHERE == 'worktree'\n"})
    environment = project.root / ".venv"
    venv.create(environment, symlinks=True)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "__editable__.app.pth").write_text(f"{project.root}/src\n")
    (packages / "tools.pth").write_text(sysconfig.get_path("purelib"))
    script = f"#!{environment}/bin/python\nimport pytest\nexit(pytest.main())\n"
    (environment / "bin/pytest").write_text(script)
    (environment / "bin/pytest").chmod(0o755)
    sage.env |= {"VIRTUAL_ENV": str(environment), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    sage.env["PATH"] = f"{environment}/bin:{sage.env['PATH']}"
    workdir = sage.bash("w", SHELL, "--worktree")["workdir"]
    edit = "echo \"WHERE = 'worktree'\" > src/app.py; python -c 'import sys; print(sys.prefix)'"
    task = sage.finish(sage.send("w", edit, "--verify", "pytest -q", "--retries", 0))
    assert task["status"] == "done", task["error"]
    assert task["output"].strip() == f"{workdir}/.venv"
    assert [each["path"] for each in sage("diff", "w")["files"]] == ["src/app.py"]


def runtime(sage, name, body):
    path = Path(sage.home, "runtimes", f"{name}.sh")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"runtime_start() {{ :; }}\nruntime_inject() {{\n{body}\n}}\n")


def test_a_race_ranks_by_verdict_and_leaves_the_winner_to_merge(sage, project):
    runtime(sage, "idle", "echo nothing to do")
    runtime(sage, "wrong", "echo 1 > wrong")
    runtime(sage, "right", "seq 3 > right")
    flags = ("-r", "wrong", "-r", "idle", "-r", "right", "--verify", "test ! -e wrong")
    done = sage.run("race", "Count", *flags, "--retries", 0, "-p", "full")
    rows = [line.split() for line in done.stdout.splitlines()[1:]]
    verdicts = [(row[0].partition("-")[0], row[1]) for row in rows]
    assert verdicts == [("right", "done"), ("idle", "done"), ("wrong", "failed")]
    assert rows[0][-3:] == ["1", "+3", "-0"]
    assert f"sage merge {rows[0][0]}" in done.stderr
    assert project.git("status", "--short") == ""
    assert sage("merge", rows[0][0])["files"] == ["right"]
    assert sage("race", "--agents", rows[2][0], code=1)["winner"] is None


def test_a_race_that_cannot_start_leaves_nothing(sage, project):
    assert "nope" in sage.run("race", "Go", "-r", "bash", "-r", "nope", code=1).stderr
    assert "runtimes" in sage.run("race", "Go", code=2).stderr
    assert sage("status")["agents"] == []
    assert project.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"


ASKS = """
from sage_core.runtime import Request
async def start(agent): ...
async def inject(turn):
    if await turn.ask(Request("shell", "touch new")):
        (turn.agent.workdir / "new").touch()
"""


def test_a_race_that_is_taken_up_again_shows_what_waits_for_approval(sage, project):
    (sage.home / "runtimes").mkdir(parents=True)
    (sage.home / "runtimes/asks.py").write_text(ASKS)
    (entry,) = sage("race", "Go", "-r", "asks", "--no-wait")["entries"]
    (request,) = sage.finish(entry["task"])["requests"]
    with sage.popen("race", "--agents", entry["agent"]) as race:
        assert any(f"sage approve {request['id']}" in line for line in race.stderr)
        sage("approve", request["id"])
        assert race.wait() == 0


def test_ctrl_c_cancels_a_race(sage, project):
    runtime(sage, "slow", "sleep 600")
    with sage.popen("race", "Go", "-r", "slow", "-r", "slow", "-p", "full") as race:
        assert "racing" in race.stderr.readline()
        until(lambda: {task["status"] for task in sage("tasks")["tasks"]} == {"running"})
        os.kill(race.pid, signal.SIGINT)
        assert race.wait() == 130
    assert [task["status"] for task in sage("tasks")["tasks"]] == ["cancelled"] * 2
