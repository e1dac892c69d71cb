"""A task's life, through the `sage` command."""

import json
import re
import subprocess

import pytest

from tests.support.sage import until


def test_a_task_leaves_the_files_of_the_design(sage):
    sage("create", "echo")
    task = sage.ask("echo", "hello")
    folder, task_id = sage.folder("echo"), task["id"]

    assert re.fullmatch(r"t-\d+-\w+", task_id)
    assert (task["status"], task["output"], task["from"], task["attempt"]) == (
        "done",
        "hello",
        "cli",
        1,
    )
    assert task["queued_at"] <= task["started_at"] <= task["finished_at"]
    stored = {
        p: json.loads((folder / f"results/{task_id}.{p}.json").read_text())
        for p in ("task", "status", "result")
    }
    assert stored["task"]["payload"] == {"text": "hello"}
    assert stored["status"]["status"] == "done"
    assert (
        stored["result"].items() >= {"status": "done", "agent": "echo", "output": "hello"}.items()
    )
    kinds = [event["type"] for event in sage.history("echo")]
    assert kinds == ["task", "turn", "message", "token", "message_complete", "task"]
    assert [entry["type"] for entry in sage("trace")["entries"]] == ["send", "start", "done"]
    assert (sage.home / "format").read_text() == "1\n"
    assert sage.home.stat().st_mode & 0o777 == 0o700


def test_output_streams_before_the_task_ends(sage, stage):
    stage.bash("w", "echo first; gate go; echo second")
    task = sage.send("w", "x")
    until(lambda: sage.said("w") == "first\n")
    assert sage.agent("w").items() >= {"state": "running", "task": task}.items()
    assert sage("result", task).items() >= {"status": "running", "output": "first\n"}.items()
    stage.open("go")
    assert sage.finish(task)["output"] == "first\nsecond\n"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("echo partial; echo oops >&2; return 3", "exited with 3: oops"),
        ("echo partial; kill -9 $$", "killed by signal 9"),
    ],
)
def test_done_is_earned(sage, body, cause):
    sage.bash("w", body)
    task = sage.ask("w", "x")
    assert (task["status"], task["output"]) == ("failed", "partial\n")
    assert cause in task["error"]


@pytest.mark.parametrize(
    "text",
    ["--help", "-r x", "'\"$(touch pwned)`id`\\n 🦉 \u2028 %s", "long 🦉\n" * 1_000_000],
    ids=["flag", "dashed sentence", "quotes", "10 MB"],
)
def test_text_reaches_the_agent_unchanged(sage, text):
    sage("create", "echo", "--workdir", ".")
    assert sage.ask("echo", text)["output"] == text
    if len(text) < 100:
        assert sage("call", "--", "echo", text)["output"] == text
    assert not list(sage.cwd.iterdir())


def test_tasks_run_one_at_a_time_in_order(sage, stage):
    stage.bash("w", 'gate go; read -r n; echo "<$n" >> log; echo "$n>" >> log')
    tasks = [sage.send("w", str(number)) for number in range(6)]
    stage.reached("go")
    assert sage.agent("w")["queued"] == 5
    stage.open("go")
    assert [task["id"] for task in sage("wait", *tasks)["tasks"]] == tasks
    assert (sage.cwd / "log").read_text() == "".join(f"<{n}\n{n}>\n" for n in range(6))


def test_the_same_key_gives_the_same_task(sage, stage):
    stage.bash("w", "echo ran >> log")
    senders = [sage.popen("send", "w", "x", "--key", "k") for _ in range(4)]
    (task,) = {sender.communicate()[0].strip() for sender in senders}
    sage.finish(task)
    assert sage.send("w", "x", "--key", "k") == task
    assert (sage.cwd / "log").read_text() == "ran\n"
    first, again = (sage("create", "--text", "x", "--key", "k") for _ in range(2))
    assert (first["name"], first["task"]) == (again["name"], again["task"])


def test_cancel_and_retry_keep_the_id(sage, stage):
    stage.bash("w", "gate go; cat")
    running, queued = sage.send("w", "a"), sage.send("w", "b")
    stage.reached("go")
    assert [sage("cancel", task)["status"] for task in (queued, running)] == ["cancelled"] * 2
    stage.open("go")
    for task, text in ((running, "a"), (queued, "b")):
        sage("retry", task)
        assert sage.finish(task).items() >= {"status": "done", "attempt": 2, "output": text}.items()
    assert "is done" in sage.run("retry", running, code=1).stderr


def test_stop_holds_the_queue_until_start_or_send(sage, stage):
    stage.bash("w", "gate go; cat")
    running, held = sage.send("w", "a"), sage.send("w", "b")
    stage.reached("go")
    assert sage("stop", "w").items() >= {"state": "stopped", "queued": 1}.items()
    stage.open("go")
    assert sage("result", running)["status"] == "cancelled"
    assert sage("wait", held, "-t", 0.3, code=124)["timed_out"]
    until(lambda: not sage.processes())
    sage("start", "w")
    assert sage.finish(held)["output"] == "b"
    sage("stop", "--all")
    assert sage.ask("w", "c")["output"] == "c"


def test_an_idle_runner_leaves_unless_started(sage, stage):
    sage.configure("[limits]\nidle_seconds = 0")
    for name in ("kept", "brief"):
        sage("create", name)
    sage("start", "kept")
    kept = stage.runner("kept")
    for text in "abc":  # each may meet a runner that is just leaving
        assert sage.ask("brief", text)["output"] == text
    until(lambda: set(sage.processes()) == {kept, kept.parent()})


def test_a_timeout_fails_the_task_and_ends_its_processes(sage, stage):
    stage.bash("w", "sleep 600")
    task = sage.ask("w", "x", "--timeout", 0.5)
    assert task["status"] == "failed"
    assert "timeout of 0.5 s" in task["error"]
    assert not stage.sleepers()


def test_verify_sends_its_output_back_until_it_passes(sage, stage):
    stage.bash("w", "grep -q 'no file yet' && touch made; echo claimed")
    check = "test -e made || { echo no file $(echo yet); exit 1; }"
    assert sage.ask("w", "x", "--verify", check)["status"] == "done"
    assert [event["payload"]["passed"] for event in sage.history("w", "verify")] == [False, True]


def test_verify_fails_the_task_after_its_retries(sage, stage):
    stage.bash("w", "echo turn >> log")
    task = sage.ask("w", "x", "--verify", "echo broken; false", "--retries", 1)
    assert (task["status"], task["error"]) == ("failed", "`echo broken; false` failed: broken")
    assert (sage.cwd / "log").read_text() == "turn\nturn\n"


def test_after_holds_a_task_and_hands_it_the_outputs(sage, stage):
    stage.bash("a", "gate go; echo from-a")
    stage.bash("bad", "false")
    sage("create", "b")
    first = sage.send("a", "x")
    second = sage.send("b", "mine", "--after", first)
    stage.reached("go")
    assert sage("result", second)["status"] == "queued"
    stage.open("go")
    assert re.match(r"mine\n.*from-a", sage.finish(second)["output"], re.DOTALL)

    failed = sage.send("bad", "x")
    doomed = sage.ask("b", "never", "--after", failed)
    assert (doomed["status"], doomed["started_at"]) == ("failed", None)
    assert failed in doomed["error"]


def test_wait_for_any(sage, stage):
    stage.bash("slow", "gate go")
    sage("create", "quick")
    tasks = [sage.send("slow", "x"), sage.send("quick", "y")]
    first, second = sage("wait", *tasks, "--mode", "any")["tasks"]
    assert first["status"] in ("queued", "running")
    assert second["status"] == "done"


def test_handler_helpers_and_tools(sage, tmp_path):
    (tmp_path / "shout.sh").write_text('shout() { tr a-z A-Z <<<"$1"; }')
    assert sage("tool", "add", "shout", tmp_path / "shout.sh") == {"tools": ["shout"]}
    sage.bash("peer", 'echo noise; reply "$1" "$1"')
    sage.bash("w", """shout "$(call_agent peer '{"n": 7}')"; send_msg cli report; broadcast all""")

    assert '"FROM": "W"' in (output := sage.ask("w", "x")["output"])
    assert '"PAYLOAD": {"N": 7}' in output
    assert "NOISE" not in output
    assert sage("wait", "peer")["tasks"][0]["text"] == "all"
    (message,) = sage("inbox")["messages"]
    assert (message["from"], message["payload"]) == ("w", {"text": "report"})
    sage("inbox", "--clear")
    assert sage("inbox")["messages"] == []


def test_a_turn_gets_the_workdirs_virtualenv_not_the_doors(sage, stage, tmp_path):
    for venv in (tmp_path / "other", sage.cwd / ".venv"):
        (venv / "bin").mkdir(parents=True)
    stage.bash("w", 'echo "$VIRTUAL_ENV ${CLAUDECODE-unset} $ACTIVE $PATH"; sage ls')
    door = {
        "VIRTUAL_ENV": f"{tmp_path}/other",
        "PATH": f"{tmp_path}/other/bin:{sage.root}/bin",
        "CLAUDECODE": "1",
    }
    output = sage("call", "w", "x", env=door)["output"]
    assert output.startswith(f"{sage.cwd}/.venv unset ")
    assert f"{sage.cwd}/.venv/bin" in output
    assert "/other/" not in output
    assert output.endswith("\nw\n")

    sage.configure('activate = "echo chatter; export ACTIVE=yes"')
    assert sage.ask("w", "x", "--verify", "test $ACTIVE = yes")["output"].startswith(" unset yes ")


def test_the_environment_is_never_written_to_disk(sage):
    sage.env["SOME_API_KEY"] = "hunter2-hunter2"
    sage("create", "w")
    sage.ask("w", "x")
    assert not [p for p in sage.home.rglob("*") if p.is_file() and b"hunter2" in p.read_bytes()]


def test_clean_spares_live_work(sage, stage):
    stage.bash("w", "[ $(cat) = old ] || gate go")
    sage("create", "later")
    old, needed = (sage.ask("w", "old", "--key", key)["id"] for key in "ab")
    live = sage.send("w", "live")
    waiting = sage.send("later", "x", "--after", needed, "--after", live)
    stage.reached("go")
    assert sage("clean", "--older-than", "1h")["tasks"] == 0
    assert sage("clean", "--older-than", 0)["tasks"] == 1
    assert "no task" in sage.run("result", old, code=1).stderr
    stage.open("go")
    assert sage.finish(waiting)["status"] == "done"


def test_a_refused_remove_leaves_the_task_running(sage, stage):
    subprocess.run(["git", "init", "-q"], cwd=sage.cwd, env=sage.env, check=True)
    (sage.cwd / "notes").write_text("attached")
    agent = sage("create", "w", "--worktree", "--text", "x", "--attach", "notes")
    assert "notes" in sage.finish(agent["task"])["output"]
    (sage.folder("w") / "handler.sh").write_text(
        "handle_message() { echo x | tee new; sleep 600; }"
    )
    sage.send("w", "x")
    until(lambda: sage.said("w").endswith("x\n"))
    assert "unmerged work in new" in sage.run("rm", "w", code=1).stderr
    assert sage.agent("w")["state"] == "running"


def test_a_reply_counts_after_stdout_has_closed(sage, stage):
    stage.bash("w", 'exec >/dev/null; gate go; reply "$1" late')
    task = sage.send("w", "x")
    until(lambda: sage.history("w", "message_complete"))
    stage.open("go")
    assert sage.finish(task)["output"] == "late"


def test_a_task_that_clean_left_half_deleted_is_still_whole_to_read(sage):
    sage("create", "w")
    task = sage.ask("w", "kept")["id"]
    for part in ("task", "status"):
        (sage.folder("w") / f"results/{task}.{part}.json").unlink()
    assert sage("result", task).items() >= {"status": "done", "output": "kept"}.items()
    assert sage("clean", "--older-than", 0)["tasks"] == 1
