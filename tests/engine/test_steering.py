"""Soft and hard steers."""

import json

from tests.support.sage import until

LISTEN = """#!
await gate("go")
say("steered: " + await anext(turn.steers()))
"""


def test_a_standing_steer_is_in_every_prompt_until_cleared(sage):
    sage("create", "echo")
    answer = sage("steer", "echo", "use", "REST")
    assert (answer["delivered"], answer["steering"]) == ("next", "use REST")
    assert all(sage.ask("echo", text)["output"].endswith("\nuse REST") for text in "ab")
    assert "use REST" in sage.run("status").stderr
    assert sage("steer", "echo", "--clear")["steering"] == ""
    assert sage.ask("echo", "c")["output"] == "c"


def test_a_steer_reaches_the_running_turn(sage, stage):
    stage.puppet("w")
    task = sage.send("w", LISTEN)
    stage.reached("go")
    assert sage("steer", "w", "left", "--once")["delivered"] == "live"
    stage.open("go")
    assert sage.finish(task)["output"] == "steered: left"
    assert [event["payload"]["text"] for event in sage.history("w", "steer")] == ["left"]
    assert len(sage.history("w", "turn")) == 1
    assert sage.ask("w", "later")["output"] == "heard: later"


def test_a_steer_that_the_turn_could_not_take_gets_a_turn_of_its_own(sage, stage):
    stage.puppet("w", runtime="deaf")
    task = sage.send("w", '#!\nawait gate("go")')
    stage.reached("go")
    assert sage("steer", "w", "left", "--once")["delivered"] == "next"
    stage.open("go")
    assert sage.finish(task)["output"].endswith("\nleft")


def test_once_needs_a_task_that_can_hear_it(sage, stage):
    stage.bash("w", "gate go")
    assert "no task to steer" in sage.run("steer", "w", "x", "--once", code=1).stderr
    sage.send("w", "x")
    stage.reached("go")
    assert "use --restart" in sage.run("steer", "w", "x", "--once", code=1).stderr


LEVEL = """
text=$(cat)
case $AGENT_NAME in root) child=mid ;; mid) child=leaf ;; *) child= ;; esac
if [[ $text == *calmly* ]]; then
  [[ -z $child ]] || sage create $child --text "again, calmly" --key k >/dev/null || return
  echo "$text"
  return
fi
if [[ $child ]]; then
  sage create $child --workdir . >/dev/null
  cp "$AGENT_DIR/handler.sh" "$AGENTS_DIR/$child/"
  sage send $child work --key k >/dev/null
  sage send $child queued >/dev/null
fi
(trap '' TERM INT; exec setsid sleep 600) &
[[ $child ]] && sage wait $child || wait
"""


def test_a_hard_steer_of_three_levels(sage, stage):
    stage.bash("root", LEVEL)
    task, behind = sage.send("root", "the task"), sage.send("root", "behind it")
    waiter = sage.popen("wait", task, "--json")
    until(lambda: len(stage.sleepers()) == 3)
    assert (
        "\n".join(
            line.split("  bash")[0].rstrip() for line in sage.run("status").stdout.splitlines()[1:]
        )
        == "root\n└─ mid\n   └─ leaf"
    )
    old = {each["id"] for each in sage("tasks")["tasks"] if each["agent"] != "root"}

    assert sage("steer", "root", "calmly", "--restart")["delivered"] == "restart"

    assert not stage.sleepers()
    (seen,) = json.loads(waiter.communicate()[0])["tasks"]
    assert (seen["id"], seen["status"], seen["attempt"]) == (task, "done", 2)
    assert seen["output"].startswith("the task\n")
    assert seen["output"].endswith("\ncalmly\n")
    assert sage.finish(behind)["started_at"] >= seen["finished_at"]
    tasks = sage("tasks")["tasks"]
    assert {each["status"] for each in tasks if each["id"] in old} == {"cancelled"}
    assert [each["text"] for each in tasks if each["agent"] == "mid"][-1] == "again, calmly"


def test_any_process_finishes_a_hard_steer_whose_maker_died(sage, stage):
    stage.bash("root", "grep calmly || gate never")
    stage.bash("child", "sleep 600", "--parent", "root")
    task, delegated = sage.send("root", "x"), sage.send("child", "x")
    stage.reached("never")
    until(stage.sleepers)
    runner = stage.runner("root")
    runner.suspend()
    steerer = sage.popen("steer", "root", "calmly", "--restart")
    until((sage.folder("root") / "restart.json").exists)
    barred = sage.run("create", "more", env={"SAGE_AGENT_NAME": "child"}, code=1)
    assert "being restarted" in barred.stderr
    for process in (steerer, runner.parent(), runner):
        process.kill()
    steerer.communicate()

    assert (
        sage.finish(task).items() >= {"status": "done", "attempt": 2, "output": "calmly\n"}.items()
    )
    assert sage("result", delegated)["status"] == "cancelled"
    assert not stage.sleepers()
