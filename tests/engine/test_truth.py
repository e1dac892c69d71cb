"""The engine says what happened, and refuses what it would otherwise get quietly wrong."""

import json
import os
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sage_core.api import dispatch, views
from sage_core.api.caller import Caller
from sage_core.base import files
from sage_core.base.errors import Call, Option, SageError, Unavailable, from_json, to_json
from sage_core.protocol.tasks import Ending
from sage_core.store import inbox, lifecycle, requests, roster, spend, stopping, supervisor
from sage_core.store.home import AgentDir, Home
from sage_core.store.settings import Settings
from sage_core.store.task import Task
from sage_core.store.transaction import transaction

SPEND = "#!\nturn.emit(events.usage(10, 5, 0.25))"


def nested(depth):
    return '{"a":' * depth + "1" + "}" * depth


def agent_in(root, name="w", **fields):
    folder = AgentDir(Home.open(root), name)
    folder.inbox.mkdir(parents=True)
    Settings("bash", str(root), [], [], {}, **fields).write(folder.path)
    return folder


def post(folder, task_id):
    with transaction(folder) as tx:
        return inbox.post(tx, {"id": task_id, "from": "cli", "payload": {"text": "x"}})


def test_a_key_gives_only_the_task_that_was_asked_for(sage):
    sage("create", "w")
    first = sage.send("w", "one", "--key", "k")
    assert sage.send("w", "one", "--key", "k") == first
    for other, what in ((["two"], "text"), (["one", "--timeout", "9"], "timeout")):
        said = sage.run("send", "w", *other, "--key", "k", code=1).stderr
        assert f"{first} ('one'), whose {what} differs" in said
    made = ["create", "c", "--key", "k", "--text"]
    assert sage(*made, "one")["task"] == sage(*made, "one")["task"]
    assert "text differs" in sage.run(*made, "two", code=1).stderr
    assert "runtime differs" in sage.run(*made, "one", "-r", "codex", code=1).stderr
    assert len(sage("tasks")["tasks"]) == 2


@pytest.mark.parametrize(
    ("dropped", "reason"),
    [
        ('{"text": "x", "verfy": "false"}', "no key 'verfy' (did you mean 'verify'?)"),
        (f'{{"payload": {nested(101)}}}', "nested more than 100 deep"),
        (f'{{"payload": {nested(5000)}}}', "nested more than 100 deep"),
    ],
    ids=["misspelt", "deep", "deeper"],
)
def test_a_dropped_message_that_would_be_misread_is_rejected(sage, dropped, reason):
    sage("create", "w")
    (sage.folder("w") / "inbox/m.json").write_text(dropped)
    assert reason in sage.run("wait", "w", code=1).stderr
    assert sage("tasks")["tasks"] == []


def test_usage_keeps_what_removed_agents_spent(sage, stage):
    for name in ("kept", "gone"):
        stage.puppet(name)
        sage.ask(name, SPEND)
    sage("rm", "gone")
    usage = sage("usage")
    assert (usage["removed"]["cost"], usage["total"]["cost"]) == (0.25, 0.5)
    assert sage("usage", "kept")["total"]["cost"] == 0.25
    assert "(removed)" in sage.run("usage").stdout


def test_a_budget_does_not_reread_past_tasks(tmp_path):
    folder = agent_in(tmp_path, budget_tokens=60)

    def charge(task):
        with transaction(folder) as tx:
            spend.charge(tx, task, {"input_tokens": 1, "output_tokens": 0, "cost": None})

    for number in range(59):
        charge(post(folder, f"t{number}"))
    assert spend.overrun(folder) is None
    last = post(folder, "last")
    with mock.patch.object(Task, "record", autospec=True, side_effect=Task.record) as read:
        charge(last)
        assert "60 of budget_tokens" in str(spend.overrun(folder).error)
    assert {call.args[0].id for call in read.call_args_list} == {"last"}


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sampled_from("ccclfd"), st.integers(0, 3), st.booleans())))
def test_the_cached_spend_is_the_true_one(tmp_path_factory, steps):
    folder = agent_in(tmp_path_factory.mktemp("home"), budget_tokens=0)
    (folder / "results").mkdir()
    spent = 0
    for step, number, priced in [*steps, ("l", 0, False)]:
        task = Task(folder, f"t{number}")
        if step == "l":  # look
            assert f"({spent} of budget_tokens" in str(spend.overrun(folder).error)
            continue
        with transaction(folder) as tx:
            if step == "c":  # charge
                cost = 0.5 if priced else None
                spend.charge(tx, task, {"input_tokens": 2, "output_tokens": 1, "cost": cost})
                spent += 3
            elif step == "f" and (usage := task.record().get("usage")):  # forget, as `clean` does
                spend.carry(tx, [usage])
                task.file("status").unlink()
            elif step == "d":  # delete the cache
                (folder / "run/spent").unlink(missing_ok=True)


def test_an_agent_that_is_being_removed_takes_no_work(tmp_path):
    folder = agent_in(tmp_path)
    caller, refused = Caller(folder.home, tmp_path), []

    def delete(*arguments, delete=roster.delete):
        for verb, more in (("send", {"text": "x"}), ("start", {})):
            with pytest.raises(SageError, match="being removed") as error:
                dispatch.call(caller, verb, {"agent": "w", **more})
            refused.append(error.value.code)
        delete(*arguments)

    with mock.patch.object(roster, "delete", delete):
        dispatch.call(caller, "remove", {"agent": "w"})
    assert refused == ["busy", "busy"]


@pytest.mark.parametrize("verb", ["send", "peek", "steer", "stop"])
@pytest.mark.parametrize("moment", ["check_sees", "lock"])
def test_a_call_that_loses_a_race_with_rm_leaves_nothing(tmp_path, verb, moment):
    folder = agent_in(tmp_path)
    owner = Caller if moment == "check_sees" else AgentDir
    real = getattr(owner, moment)

    def overtaken(*arguments):
        with mock.patch.object(owner, moment, real):
            if folder.path.exists():
                roster.delete(folder, "cli")
        return real(*arguments)

    arguments = {"agent": "w"} | ({"text": "x"} if verb in ("send", "steer") else {})
    with mock.patch.object(owner, moment, overtaken):
        try:
            dispatch.call(Caller(folder.home, tmp_path), verb, arguments)
            code = None
        except SageError as error:
            code = error.code
    assert code == ("not_found" if not folder.path.exists() else None)
    assert folder.home.names() == ([] if code else ["w"])
    assert inbox.entries(folder.home.mailbox(None)) == []


def test_a_look_wakes_no_runner_with_another_projects_keys(tmp_path):
    for name in ("ours", "theirs"):
        post(agent_in(tmp_path, name, project=f"/{name}"), f"t-{name}")
    home, here = Home.open(tmp_path), Path("/ours/src")
    callers = {
        "an editor": Caller(home, here, projects=["/ours"]),
        "an MCP client": Caller(home, here, model=True),
        "an agent": Caller(home, here, agent="ours"),
    }
    for who, caller in callers.items():
        with mock.patch.object(supervisor, "wake") as wake:
            dispatch.call(caller, "status", {})
            dispatch.call(caller, "tasks", {})
        assert {call.args[0].folder.name for call in wake.call_args_list} == {"ours"}, who


def test_views_change_nothing_and_foretell_the_recovery(tmp_path):
    folder = agent_in(tmp_path)
    dead, _ = post(folder, "dead"), post(folder, "next")
    with transaction(folder) as tx:
        lifecycle.claim(tx, dead, live=False)

    def everything():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before = everything()
    foretold, _ = views.task(dead), views.agent(folder)
    assert everything() == before
    supervisor.reconcile(folder, lambda _: False)
    assert dead.outcome()["error_code"] == foretold["error_code"] == "interrupted"
    assert dead.outcome()["error"] == foretold["error"]
    assert views.agent(folder)["last"]["id"] == "dead"


def test_a_name_or_the_start_of_an_id_stands_for_a_task(tmp_path):
    folder = agent_in(tmp_path)
    caller = Caller(folder.home, tmp_path)
    stopping.stop([folder], "held")

    def found(given):
        return dispatch.call(caller, "result", {"task": given})["id"]

    with pytest.raises(SageError, match="has had no task"):
        found("w")
    first, second = post(folder, "t-1-aa"), post(folder, "t-1-ab")
    assert (found("w"), found("t-1-aa")) == (second.id, first.id)
    with pytest.raises(SageError, match="the start of 2 ids"):
        found("t-1")
    third = post(folder, "t-2-cc")
    assert found("t-2") == third.id
    with transaction(folder) as tx:
        for task in (third, second, first):
            lifecycle.withdraw(tx, task, Ending("cancelled"))
    assert found("w") == first.id


def test_deep_json_breaks_no_task_and_no_reader(sage, stage):
    stage.puppet("w")
    script = f"""#!
    import json
    turn.emit(events.tool_call("c", "deep", json.loads({nested(300)!r})))
    say("fine")
    """
    assert sage.ask("w", script)["output"] == "fine"
    with open(sage.folder("w") / "history.jsonl", "a") as history:  # as an earlier release wrote
        for depth in (300, 990, 5000):
            payload = f'{{"id":"d{depth}","name":"deep","arguments":{nested(depth)}}}'
            history.write(f'{{"type":"tool_call","source":"assistant","payload":{payload}}}\n')
    with open(sage.home / "trace.jsonl", "a") as trace:
        trace.writelines(f'{{"type":"x","text":{nested(depth)}}}\n' for depth in (900, 5000))
    assert sage.ask("w", "#!\nsay('still')")["output"] == "still"
    history = (sage.folder("w") / "history.jsonl").read_text()
    for program in ("ll-context", "ll-print"):
        assert "still" in sage.run(program=program, input=history, code=None).stdout
    assert "nested more than 100 deep" in json.dumps(sage("peek", "w"))
    assert "done" in sage.run("trace").stdout
    said = sage.run("send", "w", nested(300), "--as-payload", code=2).stderr
    assert "nested more than 100 deep" in said
    said = sage.run("create", "x", "--option", f"k={nested(5000)}", code=2).stderr
    assert "nested more than 100 deep" in said


def test_ll_read_refuses_an_endless_text(sage):
    with open("/dev/zero", "rb") as endless:
        assert "limit of 64 MiB" in sage.run(program="ll-read", stdin=endless, code=1).stderr


def test_a_linked_file_of_the_users_stays_a_link(sage, tmp_path):
    sage("create", "w")
    folder, kept = AgentDir(Home.open(sage.home), "w"), tmp_path / "dotfiles"
    kept.mkdir()
    for link in (sage.home / "allow.json", folder / "steer.md"):
        (kept / link.name).touch(mode=0o600)
        link.symlink_to(kept / link.name)
    requests.save_rule(folder, "make")
    sage("steer", "w", "gently")
    assert list(files.read_json(kept / "allow.json").values()) == [["make"]]
    assert (kept / "steer.md").read_text() == "gently\n"
    assert os.stat(kept / "allow.json").st_mode & 0o777 == 0o600


def test_an_error_crosses_to_another_process_whole():
    hint = ["wait, or ", Call("cancel", task="t-1"), ", or use ", Option("older_than")]
    error = from_json(json.loads(json.dumps(to_json(Unavailable("it is down", hint=hint)))))
    assert (type(error), error.code, error.message) == (Unavailable, "unavailable", "it is down")
    assert str(error) == "it is down; wait, or `sage cancel t-1`, or use --older-than"
