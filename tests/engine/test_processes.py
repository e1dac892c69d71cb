"""Whatever ends a task ends all its processes, and no others."""

import os
import shutil
import subprocess
from contextlib import suppress

import psutil
import pytest

from sage_core.api import dispatch
from sage_core.api.caller import Caller
from sage_core.store import launcher, stopping
from sage_core.store.home import Home
from sage_core.store.task import Task
from tests.support.sage import until

STUBBORN = """
sleep 600 &
setsid sleep 600 &
(env -i PATH="$PATH" setsid sleep 600; true) &
(trap '' TERM INT; exec sleep 600) &
echo partial
gate go
"""
ORPHAN = '(env -i PATH="$PATH" setsid sleep 600 &)\n'


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != "zombie"


def start_stubborn(sage, stage, orphan=ORPHAN):
    stage.bash("w", orphan + STUBBORN)
    task = sage.send("w", "x")
    until(lambda: len(stage.sleepers()) == 4 + bool(orphan) and sage.said("w"))
    return task


@pytest.mark.parametrize("verb", ["cancel", "stop", "rm"])
def test_stopping_ends_the_whole_tree(sage, stage, verb):
    task = start_stubborn(sage, stage)
    sage(verb, task if verb == "cancel" else "w")
    assert not stage.sleepers()


def test_so_does_finishing(sage, stage):
    task = start_stubborn(sage, stage)
    stage.open("go")
    assert sage.finish(task)["status"] == "done"
    assert not stage.sleepers()


def test_a_dead_runner_leaves_no_scratch_folder(sage, stage):
    (temporary := sage.root / "tmp" / "sage-of-another").mkdir(parents=True)
    sage.env["TMPDIR"] = str(temporary.parent)
    stage.bash("w", "gate go")
    task = sage.send("w", "private")
    stage.reached("go")
    assert len(list(temporary.parent.iterdir())) == 2
    stage.runner("w").kill()
    assert sage.finish(task)["status"] == "interrupted"
    assert list(temporary.parent.iterdir()) == [temporary]


def test_a_dead_runner_leaves_its_task_interrupted_and_the_queue_goes_on(sage, stage):
    task = start_stubborn(sage, stage)
    (sage.folder("w") / "handler.sh").write_text("handle_message() { touch at-next; }")
    queued = sage.send("w", "next")
    stage.runner("w").kill()

    stage.reached("next")  # with no command's help
    assert not stage.sleepers()
    assert sage.finish(queued)["status"] == "done"
    ended = sage("result", task)
    assert (ended["status"], ended["text"], ended["output"]) == ("interrupted", "x", "partial\n")
    sage("retry", task)
    assert sage.finish(task).items() >= {"status": "done", "attempt": 2}.items()


def test_the_output_so_far_is_whole_and_of_this_attempt_alone(sage, stage):
    stage.bash("w", "[ -e at-first ] && gate second; seq 500000; gate first")
    task, whole = sage.send("w", "x"), "".join(f"{n + 1}\n" for n in range(500_000))
    until(lambda: len(sage.said("w")) == len(whole))
    stage.reached("first")
    assert sage("result", task)["output"] == whole
    stage.runner("w").kill()
    assert sage.finish(task)["output"] == whole
    sage("retry", task)
    stage.reached("second")
    assert sage("result", task)["output"] == ""


def test_the_next_command_cleans_up_when_the_keeper_dies_too(sage, stage):
    task = start_stubborn(sage, stage, orphan="")
    runner = stage.runner("w")
    runner.parent().kill()
    runner.kill()
    until(lambda: not is_alive(runner))
    assert sage.agent("w")["state"] == "idle"
    assert not stage.sleepers()
    assert sage.finish(task)["status"] == "interrupted"


def test_a_wait_does_not_hang_on_a_dead_runner(sage, stage):
    stage.bash("w", "gate go")
    task = sage.send("w", "x")
    waiter = sage.popen("wait", task)
    stage.reached("go")
    stage.runner("w").kill()
    assert "interrupted" in waiter.communicate()[1]
    assert waiter.returncode == 1


def test_another_agents_runner_is_no_part_of_the_tree(sage, stage):
    stage.bash("peer", "gate peer; echo survived")
    stage.bash("w", "send_msg peer x > sent; gate go")
    sage.send("w", "x")
    stage.reached("peer")
    stage.reached("go")
    stage.runner("w").kill()
    assert sage("wait", "w", code=1)["tasks"][0]["status"] == "interrupted"
    stage.open("peer")
    assert sage.finish((sage.cwd / "sent").read_text().strip())["output"] == "survived\n"


@pytest.mark.parametrize("kill", [False, True])
def test_runners_that_are_wanted_together_share_a_launcher_and_outlive_it(sage, monkeypatch, kill):
    monkeypatch.setattr(os, "environ", sage.env)
    monkeypatch.setattr(launcher, "_LINGER", 600)
    monkeypatch.setattr(launcher, "_lines", {})
    caller = Caller(Home.open(sage.home), sage.cwd)

    def launcher_of(name):
        sage("create", name)
        task = dispatch.call(caller, "send", {"agent": name, "text": name})["id"]
        assert sage.finish(task)["output"] == name
        return psutil.Process(int((sage.folder(name) / "run/runner").read_text())).parent().parent()

    first = launcher_of("a")
    if kill:
        first.kill()
        until(lambda: not is_alive(first))
    last = launcher_of("b")
    assert (first == last) != kill
    for key, line in list(launcher._lines.items()):
        launcher._hang_up(key, line)
    until(lambda: not is_alive(last))
    assert all(caller.home.folder(name).has_runner() for name in "ab")


def test_a_reused_pid_is_neither_believed_nor_signalled(sage):
    sage("create", "w")
    sage.ask("w", "x")
    sage("stop", "w")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        for name in ("run/runner", ".pid"):
            (sage.folder("w") / name).write_text(f"{stranger.pid}\n")
        sage("stop", "w")
        assert sage.ask("w", "again")["output"] == "again"
        assert stranger.poll() is None


def test_a_runner_that_no_longer_answers_is_killed(sage, stage, monkeypatch):
    task = start_stubborn(sage, stage)
    stage.runner("w").suspend()
    monkeypatch.setattr(stopping, "_PATIENCE", 3)
    stopping.cancel([Task.named(Home.open(sage.home), task)], "enough")
    assert sage("result", task).items() >= {"status": "cancelled", "error": "enough"}.items()
    until(lambda: not stage.sleepers())


def test_deleting_the_folder_in_mid_task_ends_it(sage, stage):
    task = start_stubborn(sage, stage)
    shutil.rmtree(sage.folder("w"))
    until(lambda: not sage.processes() and not stage.sleepers())
    assert not sage.folder("w").exists()
    assert "no task" in sage.run("result", task, code=1).stderr


def test_an_upgrade_replaces_the_runner_between_tasks(sage, stage, tmp_path):
    import sage_core

    site = tmp_path / "site" / "sage_core"
    shutil.copytree(sage_core.__path__[0], site)
    sage.env["PYTHONPATH"] = str(site.parent)
    stage.bash("w", "gate go; echo $PPID")
    first, second = sage.send("w", "x"), sage.send("w", "y")
    stage.reached("go")
    (site / "runner/loop.py").touch()
    stage.open("go")
    tasks = sage("wait", first, second)["tasks"]
    assert tasks[0]["output"] != tasks[1]["output"]


def test_a_task_outlasts_an_upgrade_that_moves_what_it_has_yet_to_import(sage, stage, tmp_path):
    import sage_core

    site = tmp_path / "site" / "sage_core"
    shutil.copytree(sage_core.__path__[0], site)
    sage.env["PYTHONPATH"] = str(site.parent)
    stage.puppet("w")
    task = sage.send("w", "#!\nawait gate('go')\nsay((await call('usage'))['agents'][0]['name'])")
    stage.reached("go")
    (site / "api/verbs/usage.py").write_text("from sage_core.of_the_next_release import usage\n")
    stage.open("go")
    ended = sage.finish(task)
    assert (ended["error"], ended["output"]) == (None, "w")


def test_a_copy_of_the_store_leaves_the_originals_work_alone(sage, stage, tmp_path):
    stage.bash("w", "gate go")
    task = sage.send("w", "x")
    stage.reached("go")
    subprocess.run(["cp", "-a", sage.home, tmp_path / "backup"], check=True)
    assert sage("result", task, env={"SAGE_HOME": f"{tmp_path}/backup"})["status"] == "interrupted"
    stage.open("go")
    assert sage.finish(task)["status"] == "done"
