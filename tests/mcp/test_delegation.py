"""Real agent CLIs, on scripted replies, that orchestrate one another through sage-mcp."""

import pytest

from tests.support import meddler, vendors
from tests.support.model import Reply
from tests.support.sage import until

THEIRS = meddler.LAUNCH | {"timeout": 120}


@pytest.fixture
def claude(sage, model):
    return vendors.connect("claude-code", sage, model)


@pytest.fixture
def codex(sage, model):
    return vendors.connect("codex", sage, model)


@pytest.fixture
def cline(sage, model):
    return vendors.connect("cline", sage, model)


def hired(vendor, name, text):
    return {"name": name, "runtime": vendor.FLAGS[1], "model": vendor.FLAGS[3], "text": text}


@pytest.mark.timeout(300)
def test_claude_delegates_to_codex_and_cline_and_forgets_to_wait(sage, model, claude, cline, codex):
    def asked(text):
        return lambda request: text in request.text and "Survey the farm" not in request.text

    def attempt():
        hens, cows = Reply("There are 12 hens.", held=True), Reply("There are 7 cows.", held=True)
        model.script(hens, when=asked("Count the hens"))
        model.script(cows, when=asked("Count the cows"))
        model.script(
            claude.mcp("spawn", hired(codex, "hens", "Count the hens") | {"key": "hens"}),
            claude.mcp("spawn", hired(cline, "cows", "Count the cows") | {"key": "cows"}),
            claude.mcp("steer", {"agent": "cows", "text": "Leave out the calves"}),
            "They are on it.",
            when="Survey the farm",
        )
        return hens, cows

    model.aside(lambda request: "Tasks that you delegated" in request.news, "19 animals.")
    model.default = "There are 7 cows."  # to a steer that comes after the worker's turn has begun
    first = attempt()
    sage("create", "lead", *claude.FLAGS, "--workdir", sage.cwd)
    task = sage.send("lead", "Survey the farm by delegating")
    until(lambda: all(each.reached.is_set() for each in first), timeout=150)
    until(lambda: "They are on it." in sage.said("lead"))

    tree = {each["name"]: (each["parent"], each["state"]) for each in sage("status")["agents"]}
    running = {"hens": ("lead", "running"), "cows": ("lead", "running")}
    assert tree == {"lead": (None, "running")} | running
    assert sage.agent("cows")["steering"].strip() == "Leave out the calves"
    abandoned = [sage.agent(name)["task"] for name in running]

    second = attempt()
    sage("steer", "lead", "Count only at noon", "--restart")
    until(lambda: sage.said("lead").count("They are on it.") == 2, timeout=150)
    for reply in second:
        reply.release()
    result = sage.finish(task)
    assert (result["status"], result["attempt"], result["output"]) == ("done", 2, "19 animals.")
    assert [sage("result", each, code=None)["status"] for each in abandoned] == ["cancelled"] * 2
    assert any("Count only at noon" in each.news for each in model.requests)
    assert any(
        "Leave out the calves" in each.text for each in filter(asked("cows"), model.requests)
    )
    collected = sage.history("lead", "message")[-1]["payload"]["text"]
    assert "There are 12 hens." in collected
    assert "There are 7 cows." in collected
    trace = sage.run("trace", "--tree").stdout
    assert trace.index("Survey the farm") < trace.index("Count the hens")


def test_a_worker_that_claims_success_gets_the_failing_output_and_repairs(
    sage, model, codex, connect
):
    check = "test -f answer.txt || { echo the answer is missing; false; }"
    model.script("All done!", codex.write(sage.cwd / "answer.txt", "42\n"), "Now it is written.")
    mcp = connect("--max-permissions", "full")
    task = mcp.finish(mcp("spawn", **hired(codex, "w", "Write answer.txt"), verify=check)["task"])
    assert (task["status"], task["output"]) == ("done", "Now it is written.")
    assert "\nthe answer is missing" in model.requests[1].news
    assert (sage.cwd / "answer.txt").read_text() == "42\n"


def test_a_server_that_the_user_set_up_still_acts_as_the_agent(sage, model, cline):
    """Cline takes its servers from the user's file alone, once that names any."""
    settings = cline.save(sage, "cline_mcp_settings", {"mcpServers": {"theirs": THEIRS}})
    sage("setup", "cline", "--max-permissions", "full")
    before = settings.read_text()
    model.script(cline.mcp("spawn", {"name": "child", "runtime": "bash"}), "Made.")
    sage("create", "lead", *cline.FLAGS, "--workdir", sage.cwd)
    assert sage.ask("lead", "Make a child")["status"] == "done"
    assert sage.agent("child")["parent"] == "lead"
    assert "theirs__glance" in model.requests[0].tools
    assert settings.read_text() == before


def test_parents_that_wait_leave_the_only_running_slot_to_their_children(sage, model, codex):
    sage.configure("limits.running = 1")
    for task, child in (("Task of the top", "middle"), ("Task of the middle", "bottom")):
        model.script(
            codex.mcp("spawn", hired(codex, child, f"Task of the {child}")),
            codex.mcp("wait", {"timeout": 100}),
            lambda request: "Found it." if "Found it." in request.news else request.news,
            when=task,
        )
    model.script("Found it.", when="Task of the bottom")
    sage("create", "top", *codex.FLAGS, "--workdir", sage.cwd)
    assert sage.ask("top", "Task of the top")["output"] == "Found it."
    assert len(model.requests) == 7
