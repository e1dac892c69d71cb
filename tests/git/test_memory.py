"""What reaches the model after a rewind or a hand-off: real CLIs, on scripted replies."""

import pytest

from tests.support import vendors
from tests.support.model import Reply

KEPT, DROPPED = "The door code is 4711.", "The safe code is 9090."
EACH = pytest.mark.parametrize("vendor", ["claude-code", "codex"])
ACROSS = pytest.mark.parametrize(
    ("vendor", "other"), [("claude-code", "codex"), ("codex", "claude-code")]
)


@pytest.fixture
def clis(sage, model):
    return {name: vendors.connect(name, sage, model) for name in ("claude-code", "codex")}


def tell(sage, model, agent, text):
    """The request that the model gets for a text."""
    model.script(f"Noted in reply {len(model.requests)}.")
    task = sage.ask(agent, text)
    assert task["status"] == "done", task["error"]
    return model.requests[-1]


def remembers(request):
    return [fact for fact in (KEPT, DROPPED) if fact in request.text]


@EACH
def test_a_rewind_and_a_cut_by_hand_forget_alike(sage, model, project, clis, vendor):
    sage("create", "a", *clis[vendor].FLAGS, "--workdir", ".")
    tell(sage, model, "a", KEPT)
    path = sage.folder("a") / "history.jsonl"
    first_turn = path.read_bytes()
    assert remembers(tell(sage, model, "a", DROPPED)) == [KEPT, DROPPED]
    sage("rewind", "a", "--to", 1)
    assert path.read_bytes() == first_turn
    assert remembers(tell(sage, model, "a", "Which codes?")) == [KEPT]
    assert remembers(tell(sage, model, "a", DROPPED)) == [KEPT, DROPPED]
    path.write_bytes(first_turn)
    assert remembers(tell(sage, model, "a", "Which codes?")) == [KEPT]


@ACROSS
def test_a_fork_goes_on_with_another_vendor(sage, model, project, clis, vendor, other):
    tree = sage("create", "a", *clis[vendor].FLAGS, "--worktree")["workdir"]
    model.script(clis[vendor].write(f"{tree}/door.txt", "opened\n"))
    first = tell(sage, model, "a", KEPT)
    tell(sage, model, "a", DROPPED)
    copy = sage("fork", "a", "b", "--to", 1, *clis[other].FLAGS)["workdir"]
    request = tell(sage, model, "b", "Which codes?")
    assert request.path != first.path
    assert remembers(request) == [KEPT]
    assert f"copied from {tree} to {copy}" in request.text
    assert "Noted in reply 0." in request.text
    assert sage("merge", "b")["files"] == ["door.txt"]


@ACROSS
def test_a_fallback_hands_over_only_when_asked_for(sage, model, clis, vendor, other):
    sage("create", "a", *clis[vendor].FLAGS, "--fallback", other)
    down = tell(sage, model, "a", KEPT).path
    outage = Reply("You exceeded your current quota", status=429)
    model.default = lambda request: outage if request.path == down else "Taken over."
    task = sage.ask("a", "Which codes?")
    assert (task["status"], task["output"]) == ("done", "Taken over."), task["error"]
    assert remembers(model.requests[-1]) == [KEPT]
    assert model.requests[-1].text.count("Which codes?") == 1
    (entry,) = (each for each in sage("trace")["entries"] if each["type"] == "fallback")
    assert (entry["task_id"], entry["runtime"]) == (task["id"], other)

    model.requests.clear()
    sage("quota", "--release", vendor)
    sage("create", "b", *clis[vendor].FLAGS)
    assert sage.ask("b", "Hello")["status"] == "failed"
    assert {request.path for request in model.requests} == {down}


def test_a_hand_off_fits_the_budget_of_a_small_model(sage, model, clis):
    sage("create", "a", *clis["claude-code"].FLAGS)
    tell(sage, model, "a", f"{DROPPED} {'padding ' * 30_000}")
    tell(sage, model, "a", KEPT)
    sage.env["OLLAMA_HOST"] = model.url
    sage("fork", "a", "b", "-r", "ollama", "-m", "small")
    request = tell(sage, model, "b", "Which codes?")
    assert KEPT in request.text
    assert len(request.text) < 4 * request.body["options"]["num_ctx"]


def test_a_race_between_two_vendors(sage, model, project, clis):
    sage.configure('[presets.gpt]\nruntime = "codex"\nmodel = "gpt-5.5"')

    def answer(request):
        if "Write the answer" not in request.news:
            return "Done."
        name, text = ("codex", "42") if "responses" in request.path else ("claude-code", "41")
        return clis[name].run(f"echo {text} > answer")

    model.default = answer
    flags = ("-r", "claude-code", "-r", "gpt", "-p", "full", "--verify", "grep 42 answer")
    race = sage("race", "Write the answer", *flags, "--retries", 0)
    results = [(each["agent"][:3], each["status"], each["added"]) for each in race["entries"]]
    assert results == [("gpt", "done", 1), ("cla", "failed", 1)]
    assert race["entries"][1]["usage"]["cost"] > 0
    sage("merge", race["winner"])
    assert project.read("answer") == "42\n"
