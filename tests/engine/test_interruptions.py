"""Steers, cancels and upgrades that arrive at the worst moment."""

import json
import shutil
from pathlib import Path

import pytest

import sage_core
from tests.support.sage import until

SLOW_FILTER = """\
from sage_core.runtime import events
import anyio

LIVE_STEER = True

async def start(agent): ...

async def inject(turn):
    if "steered" not in turn.prompt:
        (turn.agent.workdir / "at-turn").touch()
        async with anyio.create_task_group() as group:
            group.start_soon(anext, turn.steers())
            while not (turn.agent.workdir / "at-filter").exists():
                await anyio.sleep(0.02)
            group.cancel_scope.cancel()
    turn.emit(events.token(turn.prompt))
    turn.emit(events.message_complete())
"""


@pytest.mark.parametrize("waits", ["await call('wait')", "pass"], ids=["itself", "the engine"])
def test_a_steer_reaches_a_lead_that_waits_for_its_workers(sage, stage, waits):
    stage.puppet("lead")
    stage.bash("worker", "gate work", "--parent", "lead")
    task = sage.send("lead", f"#!\nawait call('send', agent='worker', text='go')\n{waits}")
    stage.reached("work")

    assert sage("steer", "lead", "use French", "--once")["delivered"] == "live"

    until(lambda: "use French" in sage.said("lead"), timeout=20)
    assert sage.agent("worker")["state"] == "running"
    stage.open("work")
    assert "have ended" in sage.finish(task)["output"]


def test_a_steer_that_is_still_in_the_filter_is_not_lost(sage, stage):
    (sage.home / "runtimes/hasty.py").write_text(SLOW_FILTER)
    slow = 't=$(cat); [ "$t" = French ] && touch at-filter && sleep 600; echo "$t"'
    stage.puppet("a", "--filter", slow, runtime="hasty")
    task = sage.send("a", "go")
    stage.reached("turn")
    sage("steer", "a", "French", "--once")
    assert "French" in sage.finish(task)["output"]


@pytest.mark.parametrize("ending", ["cancelled", "failed"])
def test_a_child_that_is_made_as_its_parent_is_stopped_does_not_escape(sage, stage, ending):
    (sage.home / "runtimes/slow.py").write_text(
        "import anyio\n"
        "async def start(agent):\n"
        "    (agent.workdir / 'at-start').touch()\n"
        "    while not (agent.workdir / 'start').exists(): await anyio.sleep(0.02)\n"
        "async def inject(turn): await anyio.sleep_forever()\n"
    )
    stage.puppet("lead")
    script = "#!\nawait call('create', name='child', runtime='slow', workdir='.', text='go')"
    task = sage.send("lead", script, *(["--timeout", 2] if ending == "failed" else []))
    stage.reached("start")
    if ending == "cancelled":
        sage("cancel", task)
    assert sage.finish(task)["status"] == ending

    stage.open("start")

    def statuses():
        return [each["status"] for each in sage("tasks")["tasks"] if each["agent"] == "child"]

    until(lambda: statuses() == ["cancelled"], timeout=20)


def test_a_dollar_budget_that_cannot_hold_says_so(sage, stage):
    flags = ("-r", "ollama", "--option", "url=http://127.0.0.1:9", "--budget-usd", 1)
    assert "reports no cost" in sage.run("create", "free", *flags).stderr
    stage.puppet("a", "--budget-usd", 1)
    sage.ask("a", "#!\nturn.emit(events.usage(1, 1, 0.1))")
    assert not sage.history("a", "notice")
    sage.ask("a", "#!\nturn.emit(events.usage(1, 1))")
    assert "reported no cost" in sage.history("a", "notice")[0]["payload"]["text"]


def test_a_runner_keeps_its_release_through_an_upgrade(sage, stage):
    release = sage.root / "release"
    shutil.copytree(Path(sage_core.__file__).parent, release / "sage_core")
    stage.puppet("a")
    script = "#!\nawait gate('upgrade')\nsay(await call('usage'))"
    task = sage("send", "a", script, env={"PYTHONPATH": str(release)})["id"]
    stage.reached("upgrade")

    (release / "sage_core/api/verbs/usage.py").write_text("raise ImportError('it has moved')")
    stage.open("upgrade")

    assert "agents" in json.loads(sage.finish(task)["output"])


def test_on_macos_a_runner_is_no_fork_and_still_has_its_keeper(sage, stage):
    (sage.root / "sitecustomize.py").write_text(
        "import os\nreal = os.uname()\nos.uname = lambda: type(real)(('Darwin', *real[1:]))\n"
    )
    stage.bash("a", "(setsid sleep 600 &) >/dev/null 2>&1; gate work")
    task = sage("send", "a", "go", env={"PYTHONPATH": str(sage.root)})["id"]
    stage.reached("work")
    runner = stage.runner("a")
    assert runner.cmdline() != runner.parent().cmdline()
    until(stage.sleepers)
    runner.kill()
    assert sage.finish(task)["status"] == "interrupted"
    assert not stage.sleepers()
