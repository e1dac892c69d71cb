"""Agents that make agents: collection, limits, rights and budgets."""

import json
import subprocess

import pytest

from tests.support.sage import until


def as_agent(name):
    return {"env": {"SAGE_AGENT_NAME": name}}


def test_forgotten_children_are_collected(sage, stage):
    stage.puppet("lead")
    script = """#!
    for name in "ab":
        await call("create", name=name, runtime="puppet", workdir=".",
                   text=f"#!\\nawait gate('go'); say('result of {name}')")
    say("all done!")
    """
    task = sage.send("lead", script)
    until(lambda: "all done!" in sage.said("lead"))
    assert sage("result", task)["status"] == "running"
    assert sage.agent("a")["parent"] == "lead"
    stage.open("go")
    output = sage.finish(task)["output"]
    assert "result of a" in output
    assert "result of b" in output
    root, *below = sage.run("trace", "--tree").stdout.splitlines()[1:]
    assert root.startswith(task)
    assert [(line[:2], "lead → " in line, "done" in line) for line in below] == [
        ("├─", True, True),
        ("└─", True, True),
    ]


def test_what_was_waited_for_is_not_collected_again(sage, stage):
    stage.puppet("lead")
    script = """#!
    await call("create", runtime="bash", text="hi")
    say((await call("wait"))["tasks"][0]["output"])
    """
    assert sage.ask("lead", script)["output"] == "hi"


def test_cancelling_a_task_cancels_what_it_delegated(sage, stage):
    stage.puppet("lead")
    stage.bash("child", "sleep 600", "--parent", "lead")
    task = sage.send("lead", '#!\nawait call("send", agent="child", text="x")')
    until(stage.sleepers)
    sage("cancel", task)
    assert [each["status"] for each in sage("tasks")["tasks"]] == ["cancelled"] * 2
    assert not stage.sleepers()


def test_a_tree_of_waiting_parents_needs_only_one_slot(sage, stage):
    sage.configure("[limits]\nrunning = 1")
    stage.puppet("lead")
    script = "#!\nsay('leaf')"
    for waits in (True, False, True):
        script = f"#!\nawait call('create', runtime='puppet', text={script!r})"
        script += "\nsay((await call('wait'))['tasks'][0]['output'])" * waits
    assert "leaf" in sage.ask("lead", script)["output"]


def test_model_agents_past_the_limit_queue(sage, stage):
    sage.configure("[limits]\nrunning = 1")
    for name in "ab":
        stage.puppet(name)
    sage("create", "script")
    sage.send("a", "#!\nawait gate('go')")
    stage.reached("go")
    held = sage.send("b", "x")
    assert sage.ask("script", "x")["status"] == "done"
    assert sage("wait", held, "-t", 1, code=124)["tasks"][0]["status"] == "queued"
    stage.open("go")
    assert sage.finish(held)["status"] == "done"


def test_a_cycle_of_waits_is_refused(sage, stage):
    for name in "ab":
        stage.puppet(name)
    script = "#!\nawait gate('{0}'); say((await call('wait', agents=['{1}'])).get('refused', 'ok'))"
    tasks = [sage.send(me, script.format(me, other)) for me, other in ("ab", "ba")]
    for name in "ab":
        stage.reached(name)
    for name in "ab":
        stage.open(name)
    refused, allowed = sorted(task["output"] for task in sage("wait", *tasks)["tasks"])
    assert "cycle" in refused
    assert allowed == "ok"


@pytest.fixture
def family(sage):
    sage.configure("[limits]\ndepth = 3\nchildren = 1")
    sage("create", "root", "--allow", "pytest")
    sage("create", "mid", **as_agent("root"))
    sage("create", "leaf", **as_agent("mid"))
    sage("create", "mighty", "-p", "full")


def test_an_agent_is_held_to_its_place_and_rights(sage, family):
    refusals = [
        ("leaf", "create x", "limits.depth"),
        ("root", "create x", "limits.children"),
        ("mid", "wait mid", "oneself or an ancestor"),
        ("leaf", "wait root", "oneself or an ancestor"),
        ("mid", "create x -p full", "needs the permissions 'full'"),
        ("mid", "create x --allow pytest", "needs the permissions"),
        ("mid", "create x --filter cat", "the setting filter"),
        ("mid", "create x --workdir /", "a workdir outside your own"),
        ("mid", "create x --parent root", "only under itself"),
        ("mid", "send mighty x", "giving work to mighty"),
        ("mid", "send root x", "giving work to root"),
        ("mid", "steer root x", "only its own descendants"),
        ("mid", "stop mid", "only its own descendants"),
        ("root", "rm mighty", "only its own descendants"),
        ("root", "clean", "only a person"),
        ("root", "tool add x /dev/null", "only a person"),
        ("root", "trace --clear", "only a person"),
    ]
    for agent, command, reason in refusals:
        assert reason in sage.run(*command.split(), code=1, **as_agent(agent)).stderr, command
    assert sage("ls")["agents"] == ["leaf", "mid", "mighty", "root"]
    assert sage("stop", "leaf", **as_agent("root"))["state"] == "stopped"


def test_the_children_of_a_removed_agent_pass_to_its_parent(sage, family):
    sage("rm", "mid")
    assert sage.agent("leaf")["parent"] == "root"


def test_a_workspace_that_another_works_in_is_not_removed_unasked(sage):
    workspace = sage("create", "lead")["workdir"]
    sage("create", "child", "--parent", "lead", "--workdir", workspace)
    assert "child works in the files of lead" in sage.run("rm", "lead", code=1).stderr
    assert sage.ask("child", "still here")["output"] == "still here"
    sage("rm", "lead", "--force")
    assert sage("ls")["agents"] == ["child"]


def test_a_spent_budget_stops_the_subtree(sage, stage):
    stage.puppet("lead", "--budget-tokens", 100)
    stage.puppet("child", "--parent", "lead")
    lead = sage.send("lead", "#!\nturn.emit(events.usage(30, 30, 0.5)); await gate('never')")
    stage.reached("never")
    child = sage.send("child", "#!\nturn.emit(events.usage(40, 0)); await gate('never')")
    for task in sage("wait", lead, child, code=1)["tasks"]:
        assert task["status"] == "failed"
        assert "the budget of lead is spent (100 of budget_tokens = 100)" in task["error"]
    assert "budget of lead" in sage.run("send", "child", "x", code=1).stderr

    child_row, lead_row = sage("usage")["agents"]
    assert lead_row["own"]["cost"] == 0.5
    assert child_row["own"]["cost"] is None
    assert lead_row["subtree"] == {
        "input_tokens": 70,
        "output_tokens": 30,
        "cost": None,
        "known_cost": 0.5,
    }
    assert "$0.5000 + unknown" in sage.run("usage").stdout


def test_a_conversation_resumes_only_while_the_history_matches(sage, stage):
    stage.puppet("w")
    script = "#!\nturn.emit(events.resume('c1')); say([turn.resume, len(turn.context)])"
    history = sage.folder("w") / "history.jsonl"
    assert json.loads(sage.ask("w", script)["output"]) == [None, 0]
    first_task = history.read_bytes()
    sage("stop", "w")
    assert json.loads(sage.ask("w", script)["output"]) == ["c1", 0]
    history.write_bytes(first_task)
    assert json.loads(sage.ask("w", script)["output"]) == [None, 2]
    lost = "#!\nif turn.resume: raise ResumeLost('gone')\nsay(str(len(turn.context)))"
    assert sage.ask("w", lost)["output"] == "4"


def test_falling_back_happens_only_when_asked_for(sage, stage):
    down = "#!\nif LIVE_STEER: raise Unavailable('out of quota')\nsay('rescued')"
    stage.puppet("alone")
    stage.puppet("backed", "--fallback", "deaf")
    assert sage.ask("alone", down).items() >= {"status": "failed", "error": "out of quota"}.items()
    assert sage.ask("backed", down)["output"] == "rescued"
    assert [e["runtime"] for e in sage("trace")["entries"] if e["type"] == "fallback"] == ["deaf"]


def test_removing_one_child_loses_nothing_of_the_others(sage, stage):
    stage.puppet("lead")
    for name in "xy":
        stage.bash(name, f"gate {name}; echo result of {name}", "--parent", "lead")
    task = sage.send("lead", '#!\nfor name in "xy": await call("send", agent=name, text="go")')
    until(lambda: list((sage.folder("lead") / "run/waits").glob("*")))
    sage("rm", "x")
    stage.open("y")
    output = sage.finish(task)["output"]
    assert "its agent was removed" in output
    assert "result of y" in output


def test_tidying_up_refills_no_budget(sage, stage):
    stage.puppet("lead", "--budget-tokens", 100)
    stage.puppet("child", "--parent", "lead")
    sage.ask("child", "#!\nturn.emit(events.usage(100, 0, 0.25))")
    sage("clean", "--older-than", 0)
    sage("rm", "child")
    assert "budget of lead" in sage.run("send", "lead", "x", code=1).stderr
    assert sage("usage")["total"]["cost"] == 0.25


def test_neither_a_key_nor_a_workdir_widens_an_agents_rights(sage, stage):
    stage.puppet("w")
    again = ["create", "boss", "-r", "nope", "--key", "k", "--text", "x"]
    sage.run(*again, code=1, **as_agent("w"))
    sage("create", "boss", "-p", "full")
    assert "giving work to boss" in sage.run(*again, code=1, **as_agent("w")).stderr
    (sage.cwd / ".git").mkdir()
    assert "under .git" in sage.run("create", "-C", ".git", code=1, **as_agent("w")).stderr


def test_a_parent_does_not_wait_for_what_it_has_stopped(sage, stage):
    stage.puppet("lead")
    stage.bash("child", "gate never", "--parent", "lead")
    script = """#!
    for _ in "ab": await call("send", agent="child", text="x")
    await call("stop", agent="child")
    """
    assert sage.ask("lead", script)["status"] == "done"


def test_another_projects_saved_rules_are_more_than_an_agent_has(sage, stage):
    stage.puppet("w")
    far = sage("create", "far")
    (sage.home / "allow.json").write_text(json.dumps({far["workdir"]: ["id"]}))
    assert "giving work to far" in sage.run("send", "far", "x", code=1, **as_agent("w")).stderr


def test_a_retired_childs_worktree_can_still_be_merged(sage, stage):
    subprocess.run(["git", "init", "-q"], cwd=sage.cwd, env=sage.env, check=True)
    stage.puppet("lead")
    sage.bash("k", "echo kept > made", "--parent", "lead", "--worktree")
    sage.ask("k", "x")
    sage("steer", "lead", "again", "--restart")
    sage("create", "k", "--worktree", **as_agent("lead"))
    (old,) = set(sage("ls")["agents"]) - {"lead", "k"}
    sage("merge", old)
    assert (sage.cwd / "made").read_text() == "kept\n"
