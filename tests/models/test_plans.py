"""What sage's own agent does with a plan, an effort and an image."""

import base64
import json

import pytest

from tests.support.model import Call

WRITE = Call("write_file", {"path": "a.txt", "content": "one"})


def test_it_changes_nothing_until_its_plan_is_allowed(served, model):
    served("create", "a", "-r", "openai", "-m", "scripted", "-C", served.cwd, "-p", "full")
    model.script(WRITE, "Plan A.", "Plan B.", WRITE, "Done.")
    task = served.send("a", "go", "--plan", "--verify", "test -e a.txt")

    assert served.finish(task)["requests"][0]["plan"] == "Plan A."
    served("approve", "a", "--deny", "--reason", "too long")
    assert served.finish(task)["requests"][-1]["plan"] == "Plan B."
    assert "too long" in model.requests[-1].messages[-1][1]
    assert not (served.cwd / "a.txt").exists()
    served("approve", "a")

    done = served.finish(task)
    assert (done["output"], done["verified"]) == ("Done.", True)


@pytest.mark.parametrize(("runtime", "key"), [("openai", "reasoning_effort"), ("ollama", "think")])
def test_the_effort_and_an_image_reach_the_server(served, model, runtime, key):
    served("create", "a", "-r", runtime, "-m", "scripted", "--effort", "high")
    (served.cwd / "shot.gif").write_bytes(data := b"GIF89a" + bytes(20))
    model.script("A blank.")
    assert served.ask("a", "look", "--attach", "shot.gif")["output"] == "A blank."
    body = model.requests[0].body
    assert body[key] == "high"
    prefix = "data:image/gif;base64," if runtime == "openai" else ""
    assert f'"{prefix}{base64.b64encode(data).decode()}"' in json.dumps(body["messages"][-1])
