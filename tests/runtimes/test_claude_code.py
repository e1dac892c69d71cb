"""What is particular to the real Claude Code."""

import json
from pathlib import Path

import pytest

from tests.support import vendors
from tests.support.model import Call, Reply
from tests.support.sage import until


@pytest.fixture
def claude(sage, model):
    return vendors.connect("claude-code", sage, model)


def create(sage, claude, *flags):
    sage("create", "a", *claude.FLAGS, "--workdir", sage.cwd, *flags)


def test_peek_shows_it_building_a_file(sage, model, claude):
    create(sage, claude)
    last = Reply("Built.", held=True)
    model.script(claude.write(sage.cwd / "app.py", "print('hi')\n"), last)
    task = sage.send("a", "Build app.py")
    until(lambda: sage.said("a"))
    shown = sage.run("peek", "a").stdout
    assert "Write" in shown
    assert "app.py" in shown
    last.release()
    assert sage.finish(task)["output"] == "Built."
    assert (sage.cwd / "app.py").read_text() == "print('hi')\n"


def test_an_awkward_prompt_of_10_mb_arrives_unchanged(sage, model, claude):
    create(sage, claude)
    prompt = "--help 'a' \"b\" $(touch c) `touch d` \\ 😀\n" * 250_000 + "end"
    model.script("Read.")
    assert sage.ask("a", prompt)["output"] == "Read."
    arrived = prompt in model.requests[0].news
    assert arrived
    assert not list(sage.cwd.iterdir())


def test_a_prompt_past_the_models_context_is_refused_and_spoils_nothing(sage, model, claude):
    sage("create", "a", "--runtime", "claude-code")
    assert "does not fit its model's context" in sage.ask("a", "word " * 2_000_000)["error"]
    model.script("Fine.")
    assert sage.ask("a", "Hello")["output"] == "Fine."
    assert len(model.requests[-1].text) < 1_000_000


def test_the_users_settings_grant_nothing_and_stay_as_they_are(sage, model, claude):
    settings = Path(sage.env["HOME"], ".claude", "settings.json")
    settings.parent.mkdir()
    generous = json.dumps(
        {"permissions": {"allow": ["Bash", "Write"], "defaultMode": "acceptEdits"}}
    )
    settings.write_text(generous)
    (sage.cwd / "notes.txt").write_text("a needle\n")
    create(sage, claude, "--permissions", "read-only")
    search = Call("Grep", {"pattern": "needle"})
    model.script(claude.run("touch a"), claude.write(sage.cwd / "b", ""), search, "No luck.")
    task = sage.ask("a", "Try.")
    assert [request["tool"] for request in task["requests"]] == ["Bash", "Write"]
    assert "notes.txt" in model.requests[-1].news
    assert [path.name for path in sage.cwd.iterdir()] == ["notes.txt"]
    assert settings.read_text() == generous


def test_a_steer_that_is_a_slash_command_does_not_hang_the_turn(sage, model, claude):
    create(sage, claude)
    model.script(reply := Reply("Working.", held=True))
    task = sage.send("a", "Work.")
    until(reply.reached.is_set)
    sage.run("steer", "a", "/usage")
    until(lambda: sage.history("a", "steer"))
    reply.release()
    assert "cost" in sage.finish(task)["output"]


def test_background_work_is_waited_for(sage, model, claude):
    create(sage, claude, "--permissions", "full")
    command = "until [ -e go ]; do sleep 0.1; done"
    model.script(Call("Bash", {"command": command, "run_in_background": True}), "Started.", "Over.")
    task = sage.send("a", "Run it in the background.")
    until(lambda: any(event["payload"]["cost"] for event in sage.history("a", "usage")))
    (sage.cwd / "go").touch()
    assert sage.finish(task)["output"] == "Over."


def test_its_own_subagents_are_counted_and_not_quoted(sage, model, claude):
    create(sage, claude)
    errand = {"description": "Look", "prompt": "An errand", "run_in_background": False}
    model.script(Call("Agent", errand), "From the subagent.", "From the agent.")
    task = sage.ask("a", "Delegate.")
    assert sage.said("a") == "From the agent."
    assert (task["usage"]["input_tokens"], task["usage"]["output_tokens"]) == (300, 30)


def test_extra_arguments_and_a_cost_for_each_task(sage, model, claude):
    create(sage, claude, "--arg=--append-system-prompt=Speak like a pirate")
    model.default = "Arr."
    first, second = (sage.ask("a", "Hello")["usage"]["cost"] for _ in range(2))
    assert first == second > 0
    assert "Speak like a pirate" in model.requests[0].text


def test_not_logged_in(sage, claude):
    del sage.env["ANTHROPIC_API_KEY"]
    create(sage, claude)
    assert "run `claude auth login`" in sage.ask("a", "Hello")["error"]


def test_a_rate_limit_is_ridden_out_or_else_handed_on(sage, model, claude):
    vendors.connect("codex", sage, model)
    create(sage, claude, "--fallback", "codex")
    limited = Reply("slow down", status=429)
    model.script(limited, "In the end.")
    assert sage.ask("a", "Hello")["output"] == "In the end."
    assert "rate_limit" in sage.history("a", "error")[0]["payload"]["text"]

    model.default = lambda request: limited if "messages" in request.path else "From Codex."
    assert sage.ask("a", "Again")["output"] == "From Codex."
