"""Requests, and who may answer them."""

import os
import pty

import pytest

from tests.support.sage import until


def asking(command):
    return f"#!\nsay(await turn.ask(Request('shell', {command!r})))"


def request_of(sage, task):
    (request,) = sage.finish(task)["requests"]
    assert request["answer"] is None
    return request["id"]


def test_a_request_waits_until_it_is_answered(sage, stage):
    stage.puppet("w")
    task = sage.send("w", asking("make"))
    request = request_of(sage, task)
    assert sage.agent("w")["state"] == "waiting"
    assert f"sage approve {request}" in sage.run("status").stderr
    sage("approve", request)
    assert sage.finish(task).items() >= {"output": "true", "requests": []}.items()
    assert "allowed already" in sage.run("approve", request, "--deny", code=1).stderr


def test_a_done_task_lists_what_was_denied(sage, stage):
    stage.puppet("w")
    task = sage.send("w", asking("make"))
    sage("approve", request_of(sage, task), "--deny")
    ended = sage.finish(task)
    assert (ended["status"], ended["output"]) == ("done", "false")
    assert [(each["command"], each["answer"]) for each in ended["requests"]] == [("make", "denied")]


def test_with_nobody_there_it_expires(sage, stage):
    sage.configure("[limits]\napproval_seconds = 0.2")
    stage.puppet("w")
    output = sage.run("call", "w", asking("make"))
    assert output.stdout == "false\n"
    assert "expired: make" in output.stderr


def test_always_saves_a_rule_for_the_project(sage, stage):
    stage.puppet("w")
    stage.puppet("colleague")
    sage("create", "elsewhere", "-r", "puppet")
    sage("approve", request_of(sage, sage.send("w", asking("make test"))), "--always")
    assert sage.ask("colleague", asking("make test -j2"))["output"] == "true"
    assert request_of(sage, sage.send("colleague", asking("make test; make install")))
    assert request_of(sage, sage.send("elsewhere", asking("make test")))


@pytest.mark.parametrize(("level", "output"), [("full", "true"), ("read-only", "false")])
def test_the_level_answers_by_itself(sage, stage, level, output):
    stage.puppet("w", "-p", level)
    assert sage.ask("w", asking("make"))["output"] == output


def test_a_parent_hears_of_and_answers_only_what_it_may_do_itself(sage, stage):
    stage.puppet("lead", "--allow", "make")
    script = f"""#!
    await call("create", name="child", runtime="puppet", workdir=".", text={asking("make")!r})
    (request,) = (await call("wait"))["tasks"][0]["requests"]
    await call("approve", request=request["id"])
    say((await call("wait"))["tasks"][0]["output"])
    await call("send", agent="child", text={asking("rm -r .")!r})
    """
    sage.send("lead", script)
    until(lambda: sage.said("lead") == "true")
    (request,) = until(lambda: sage.agent("child")["requests"])
    refused = sage.run("approve", request["id"], env={"SAGE_AGENT_NAME": "lead"}, code=1)
    assert "a person can" in refused.stderr
    assert len(sage.history("lead", "turn")) == 1


def test_a_verify_from_one_who_may_not_run_it_asks(sage, stage):
    stage.bash("lead", "true")
    stage.bash("child", "true", "--parent", "lead")
    task = sage("send", "child", "x", "--verify", "touch ran", env={"SAGE_AGENT_NAME": "lead"})[
        "id"
    ]
    sage("approve", request_of(sage, task), "--deny")
    assert "was not approved" in sage.finish(task)["error"]
    assert not (sage.cwd / "ran").exists()


def test_run_asks_at_the_terminal(sage, stage):
    ours, theirs = pty.openpty()
    run = sage.popen("run", "-r", "puppet", asking("make"), stdin=theirs, stderr=theirs)
    screen = b""
    while b"Allow?" not in screen:
        screen += os.read(ours, 1000)
    os.write(ours, b"y\n")
    assert run.communicate()[0] == "true\n"
    assert b"asks to run: make" in screen
    os.close(ours)
    os.close(theirs)


def test_whoever_waits_for_the_lead_hears_of_a_childs_request(sage, stage):
    stage.puppet("lead")
    script = f"#!\nawait call('create', runtime='puppet', text={asking('make')!r})"
    sage("approve", request_of(sage, task := sage.send("lead", script)))
    assert "done\ntrue" in sage.finish(task)["output"]


def test_an_edit_of_the_store_asks_even_inside_the_workdir(sage, stage):
    sage("create", "w", "-r", "puppet", "--workdir", sage.root)
    edit = "#!\nsay(await turn.ask(Request('edit', 'edit', 'edit', [{!r}])))".format
    assert sage.ask("w", edit("sage/agents/w/workspace/notes"))["output"] == "true"
    assert request_of(sage, sage.send("w", edit("sage/agents/w/runtime.json")))
