"""A store that a release wrote opens, whole, in every later one. Never edit the stored files."""

import json
from pathlib import Path

from tests.support import puppet


def restore(sage, name):
    stored = Path(__file__).with_name(name)
    for source in filter(Path.is_file, stored.rglob("*")):
        target = sage.home / source.relative_to(stored)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(source.read_text().replace("@SAGE_HOME@", str(sage.home)))
    for agent in sage.home.glob("agents/[!.]*"):  # git keeps no empty folder
        (agent / "workspace").mkdir()
    puppet.install(sage)


def test_format_1(sage):
    restore(sage, "format-1")

    assert [task["output"] for task in sage("wait", "slow", code=None)["tasks"]][-1] == "third"
    assert (sage.folder("slow") / "workspace/log").read_text() == "secondthird"
    tasks = [sage("result", task["id"]) for task in sage("tasks")["tasks"]]
    assert [(task["agent"], task["status"], task["output"]) for task in tasks] == [
        ("lead", "done", "the answer"),
        ("lead", "failed", ""),
        ("echo", "done", "keyed"),
        ("slow", "interrupted", "partial\n"),
        ("slow", "done", "second"),
        ("slow", "done", "third"),
    ]
    assert tasks[1]["error"] == "it broke"
    assert (
        sage.agent("echo").items()
        >= {"parent": "lead", "state": "stopped", "steering": "standing"}.items()
    )
    assert sage("usage")["total"].items() >= {"input_tokens": 10, "known_cost": 0.25}.items()
    assert "→ Run make" in sage.run("peek", "lead").stdout
    assert sage.send("echo", "keyed", "--key", "k") == tasks[2]["id"]
    assert "cli → echo" in sage.run("trace").stdout

    probe = """#!
    say([turn.instructions, turn.context[3]["content"], await turn.ask(Request("shell", "make"))])
    """
    assert json.loads(sage.ask("lead", probe)["output"]) == ["Be brief.", "the answer", True]
