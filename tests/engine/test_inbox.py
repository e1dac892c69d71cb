"""Dropping a file sends a message."""

import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sage_core.api import views
from sage_core.store import inbox
from sage_core.store.home import AgentDir, Home
from sage_core.store.transaction import transaction
from tests.support.sage import until

SAVED_AS = {
    "plain": lambda text: text.encode(),
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a BOM": lambda text: text.encode("utf-16-be"),
    "Windows-1252": lambda text: text.encode("cp1252"),
}


def drop(sage, name, data, age=60):
    """Put a file in the inbox as if it had been there for a while."""
    path = sage.root / "dropped"
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    os.utime(path, (when := path.stat().st_mtime - age, when))
    path.rename(sage.folder("w") / "inbox" / name)


def outputs(sage):
    sage("wait", "w")
    return [sage("result", task["id"])["output"] for task in sage("tasks")["tasks"]]


def test_each_form_of_message_runs_in_order_and_before_a_later_send(sage):
    sage("create", "w")
    drop(sage, "z.json", '{"payload": {"text": "one"}}', age=50)
    drop(sage, "y.JSON", '{"id": "mine", "from": "cron", "text": "two"}', age=40)
    drop(sage, "x.txt", "three", age=30)
    drop(sage, "w.md", "four", age=20)
    drop(sage, ".hidden.txt", "never")
    drop(sage, "draft.json.tmp", '{"text": "never"}')
    sage.send("w", "five")
    assert outputs(sage) == ["one", "two", "three", "four", "five"]
    assert sage("result", "mine")["from"] == "cron"


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_files_read_the_same_however_they_were_saved(sage, save):
    sage("create", "w")
    (sage.home / "config.toml").write_bytes(save("# café\n\n[limits]\ndepth = 2\n"))
    (sage.folder("w") / "handler.sh").write_bytes(save("# café\nhandle_message() {\n  cat\n}\n"))
    settings = sage.folder("w") / "runtime.json"
    settings.write_bytes(save(settings.read_text()))
    (sage.cwd / "task.md").write_bytes(save("café\nau lait"))
    drop(sage, "a.json", save('{\n"text": "café\\nau lait"\n}\n'))
    drop(sage, "b.txt", save("café\nau lait"))
    sage("send", "w", "@task.md")
    assert outputs(sage) == ["café\nau lait"] * 3
    (sage.folder("w") / "steer.md").write_bytes(save("\nno\ncafé\n\n"))
    assert sage.ask("w", "x")["output"].endswith("\nno\ncafé")


def test_a_broken_file_is_set_aside_with_the_reason_and_the_queue_goes_on(sage):
    sage.configure("[limits]\nmessage_bytes = 100")
    sage("create", "w")
    broken = {
        "torn.json": ('{"text": "hal', "not valid JSON"),
        "list.json": ("[1]", "no text"),
        "deep.json": ("[" * 500, "not valid JSON"),
        "typed.json": ('{"text": "x", "retries": "two"}', "retries must be a whole number"),
        "empty.txt": ("", "no text"),
        "huge.txt": ("x" * 101, "limits.message_bytes"),
        "photo.png": ("x", "must end in .json, .txt or .md"),
    }
    for name, (data, _) in broken.items():
        drop(sage, name, data)
    assert sage.ask("w", "fine")["output"] == "fine"
    rejected = sage.folder("w") / "inbox/rejected"
    for name, (data, reason) in broken.items():
        assert (rejected / name).read_text() == data
        assert reason in (rejected / f"{name}.reason").read_text()


def test_an_older_output_does_not_pass_for_the_answer_to_a_rejected_file(sage):
    sage("create", "w")
    sage.ask("w", "older")
    drop(sage, "m.json", '{"txet": "newer"}')
    refused = sage.run("wait", "w", code=1)
    assert "m.json was not sent: the message has no text" in refused.stderr
    assert not refused.stdout
    (sage.folder("w") / "inbox/rejected/m.json").unlink()
    assert sage.run("wait", "w").stdout == "older\n"


def test_a_file_that_is_being_written_is_waited_for(sage):
    sage("create", "w")
    sage("start", "w")
    with open(sage.folder("w") / "inbox/slow.json", "w") as file:
        file.write('{"text": "wh')
        file.flush()
        os.utime(file.name)
        file.write('ole"}')
    until(lambda: sage.said("w") == "whole")


def test_a_copy_of_a_finished_task_is_a_new_task(sage):
    sage("create", "w")
    task = sage.ask("w", "again")["id"]
    drop(sage, f"{task}.json", (sage.folder("w") / f"results/{task}.task.json").read_text())
    assert outputs(sage) == ["again", "again"]


def test_deleting_a_queued_message_cancels_it(sage, stage):
    stage.bash("w", "gate go")
    sage.send("w", "x")
    task = sage.send("w", "y")
    (sage.folder("w") / f"inbox/{task}.json").unlink()
    assert sage.finish(task)["status"] == "cancelled"


def test_order_survives_a_clock_that_steps_back(sage, stage, tmp_path):
    stage.bash("w", "gate go; cat >> log")
    (tmp_path / "sitecustomize.py").write_text(
        "import os, time\nreal = time.time\ntime.time = lambda: real() - int(os.environ['BACK'])"
    )
    for step, text in enumerate("abcd"):
        sage("send", "w", text, env={"PYTHONPATH": str(tmp_path), "BACK": str(step * 3600)})
    stage.open("go")
    sage("wait", "w")
    assert (sage.cwd / "log").read_text() == "abcd"


def test_a_home_that_sagecli_made_opens_as_it_is(sage):
    old = sage.folder("old")
    files = {
        sage.home / "tools/common.sh": "reply() { echo the old helper; }",
        sage.home / "runtimes/bash.sh": "runtime_inject() { echo the old runtime; }",
        sage.home / "agents/.cli/replies/.keep": "",
        sage.home / "trace.jsonl": '{"ts":1,"type":"send","to":"old","task_id":"t-1-1"}\n',
        old / "runtime.json": json.dumps(
            {"runtime": "bash", "model": "", "parent": "", "workdir": f"{old}/workspace"}
        ),
        old / "workspace/.keep": "",
        old / ".pid": "1",
        old / "handler.sh": 'handle_message() { echo chatter; reply "$1" "$(cat)"; }',
        old / "inbox/t-3-3.json": '{"id":"t-3-3","from":"cli","payload":{"task":"sum"},"ts":3}',
        old / "results/t-1-1.result.json": '{"status":"done","agent":"old","output":"kept"}',
    }
    for number, status in enumerate(("done", "running", "queued"), 1):
        record = {
            "id": f"t-{number}-{number}",
            "from": "cli",
            "status": status,
            "queued_at": number,
        }
        files[old / f"results/{record['id']}.status.json"] = json.dumps(record)
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    done, running, queued = sage("wait", "t-1-1", "t-2-2", "t-3-3", code=1)["tasks"]
    assert (done["status"], done["output"]) == ("done", "kept")
    assert running["status"] == "interrupted"
    assert (queued["status"], queued["output"]) == ("done", '{"task": "sum"}')
    assert "t-1-1" in sage.run("trace", "--tree").stdout


def test_one_id_is_one_task_across_agents(sage):
    for name in "ab":
        sage("create", name)
        (sage.folder(name) / "inbox/job.json").write_text(f'{{"id": "job", "text": "{name}"}}')
    assert [task["output"] for task in sage("wait", "a", "b")["tasks"]] == ["a", "b"]


def test_one_stray_byte_spoils_nothing_else(sage):
    sage("create", "w")
    drop(sage, "a.txt", "café ✓ ".encode() + b"\xe9")
    assert outputs(sage) == ["café ✓ é"]


def test_a_mistake_in_the_configuration_holds_the_queue(sage, stage):
    stage.bash("w", "gate go")
    first, second = sage.send("w", "x"), sage.send("w", "y")
    stage.reached("go")
    sage.configure("runing = 4")
    stage.open("go")
    assert sage.finish(first)["status"] == "done"
    assert "line 1: there is no setting 'runing'" in sage.run("wait", second, code=1).stderr
    sage.configure("")
    assert sage.finish(second)["status"] == "done"


def test_a_queued_message_can_be_edited(sage, stage):
    stage.bash("w", "gate go; cat")
    tasks = [sage.send("w", "x") for _ in range(3)]
    stage.reached("go")
    for task, text in zip(
        tasks[1:], ('{"text": "new"}', '{"text": "x", "timeout": "5m"}'), strict=True
    ):
        (sage.folder("w") / f"inbox/{task}.json").write_text(text)
    stage.open("go")
    _, edited, spoilt = sage("wait", *tasks, code=1)["tasks"]
    assert edited["output"] == "new"
    assert "timeout must be a number" in spoilt["error"]


KEYS = st.sampled_from(["text", "payload", "id", "from", "after", "timeout", "retries", "verify"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(
    st.binary(max_size=20)
    | st.dictionaries(KEYS, VALUES).map(lambda v: json.dumps({"text": "x"} | v).encode())
)
def test_any_dropped_file_is_queued_or_rejected(tmp_path_factory, data):
    folder = AgentDir(Home.open(tmp_path_factory.mktemp("home")), "w")
    folder.inbox.mkdir(parents=True)
    (folder.inbox / "drop.json").write_bytes(data)
    os.utime(folder.inbox / "drop.json", (0, 0))
    with transaction(folder) as tx:
        queued = inbox.Queue().tasks(tx)
    assert len(inbox.entries(folder)) == len(queued)
    if queued:
        assert views.task(queued[0])["text"].strip()
    else:
        assert (folder.inbox / "rejected/drop.json").read_bytes() == data
