"""The commands that look at the store, and who may change it through them."""

import json
import subprocess

import pytest

from tests.support import puppet
from tests.support.sage import until


@pytest.fixture(autouse=True)
def _puppets(sage):
    puppet.install(sage)


def test_peek_counts_only_the_events_that_it_shows(sage):
    sage("create", "w", "-r", "puppet")
    sage.ask("w", "#!\nfor n in range(6):\n  say(f'line {n}')\n  turn.emit(events.usage(1, 1))")
    *said, ending = sage.run("peek", "w", "-n", 4).stdout.splitlines()
    assert said == ["line 3", "line 4", "line 5"]
    assert ending.endswith("done")


def test_clearing_one_agents_trace_keeps_the_others(sage):
    for name in "ab":
        sage("create", name)
        sage.ask(name, "x")
    kept = sage("trace", "b")["entries"]
    sage("trace", "a", "--clear")
    assert sage("trace")["entries"] == kept != []
    sage("trace", "--clear")
    assert sage("trace")["entries"] == []


def test_following_an_agent_ends_when_it_is_removed(sage):
    sage("create", "w")
    sage.ask("w", "hello")
    followers = [sage.popen(*each) for each in (["attach", "w"], ["peek", "w", "-f"])]
    for follower in followers:
        assert "hello\n" in iter(follower.stdout.readline, "")
    sage("rm", "w")
    for follower in followers:
        assert "w was removed" in follower.communicate(timeout=20)[1]
        assert follower.returncode == 0


def test_continuing_after_a_race_needs_a_name(sage):
    (sage.cwd / "a.txt").write_text("a\n")
    for step in ("init -q", "add .", "-c user.name=a -c user.email=a@b commit -qm a"):
        subprocess.run(["git", *step.split()], cwd=sage.cwd, env=sage.env, check=True)
    entries = sage("race", "go", "-r", "puppet", "-r", "deaf", code=1)["entries"]
    first, second = sorted(each["agent"] for each in entries)
    assert f"{first}, {second}" in sage.run("run", "--continue", "more", code=1).stderr
    assert sage("run", "--continue", "--name", first, "more")["agent"] == first
    assert sage("run", "--continue", "and more")["agent"] == first


def test_an_agent_cannot_do_what_is_a_persons_to_do(sage):
    sage("create", "w")
    (sage.cwd / "tool.sh").write_text("weather() { :; }\n")
    for command in (
        "setup cursor --max-permissions full",
        "tool add weather tool.sh",
        "trace --clear",
        "inbox --clear",
        "inbox",
        "logs w --clear",
    ):
        refusal = sage.run(*command.split(), env={"SAGE_AGENT_NAME": "w"}, code=1).stderr
        assert "only a person" in refusal, command
    assert not (sage.root / "user/.cursor").exists()
    assert sage("tool", "ls", env={"SAGE_AGENT_NAME": "w"})["tools"] == []


def test_a_large_output_is_read_a_page_at_a_time(sage):
    sage("create", "w", "-r", "puppet")
    task = sage.ask("w", "#!say(''.join(f'{n}é🙂\"\\n' for n in range(99_999)))")
    whole = task["output"]
    pages = [(0, 9), (len(whole) // 2, 7000), (len(whole) - 3, 10), (len(whole) + 5, 10)]
    for offset, limit in pages:
        page = sage("result", task["id"], "--offset", offset, "--limit", limit)
        assert (page["output"], page["status"]) == (whole[offset : offset + limit], "done")

    stored = sage.folder("w") / f"results/{task['id']}.result.json"
    stored.write_text(json.dumps(json.loads(stored.read_text()) | {"output": "by hand" * 99_999}))
    assert sage("result", task["id"], "--offset", 7, "--limit", 7)["output"] == "by hand"


def test_a_log_is_followed_through_its_clearing(sage):
    sage.bash("w", "cat >&2; echo >&2")
    sage.ask("w", "a long first line")
    follower = sage.popen("logs", "w", "-f")
    assert "a long first line\n" in iter(follower.stdout.readline, "")
    sage("logs", "w", "--clear")
    until(lambda: not sage("logs", "w")["text"])
    sage.ask("w", "second")
    assert "second\n" in iter(follower.stdout.readline, "")
    follower.terminate()
    follower.communicate()
