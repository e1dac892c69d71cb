"""What the real Cline needs beyond the conformance suite."""

import pytest

from sage_core.protocol.permissions import Rights
from sage_runtimes.cline import Cline
from tests.support import vendors
from tests.support.model import Call


@pytest.fixture
def cline(sage, model):
    return vendors.connect("cline", sage, model)


def create(sage, *flags):
    sage("create", "a", "--runtime", "cline", "--workdir", sage.cwd, *flags)


def test_each_command_of_a_batch_is_judged_alone_and_no_sub_agent_escapes(sage, model, cline):
    create(sage, "--allow", "echo")
    batch = Call("run_commands", {"commands": ['echo "', 'touch hidden #"']})
    model.script(Call("spawn_agent", {"systemPrompt": "Help.", "task": "Go."}), batch, "No luck.")
    task = sage.ask("a", "Try.")
    assert "rejected" in model.requests[1].news
    assert [request["command"] for request in task["requests"]] == ['echo "']
    first = model.requests[0]
    assert (first.body["model"], first.headers["x-api-key"]) == ("mine", "dummy")


def test_a_patch_is_free_only_inside_the_workdir(sage, model, cline):
    def patch(*lines):
        return Call(
            "apply_patch", {"input": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])}
        )

    create(sage, "--model", "gpt-4o")
    outside = sage.root / "outside"
    move = patch("*** Update File: inside", f"*** Move to: {outside}", "@@", "-one", "+two")
    model.script(patch("*** Add File: inside", "+one"), move)
    (request,) = sage.ask("a", "Patch.")["requests"]
    assert str(outside) in request["command"]
    assert (sage.cwd / "inside").read_text().strip() == "one"
    assert not sage.history("a", "tool_result")[0]["payload"]["text"].startswith("{")


@pytest.mark.parametrize(
    ("tool", "kind", "given", "free"),
    [
        ("run_commands", "execute", {"commands": ["echo a", "echo b"]}, True),
        ("run_commands", "execute", {"command": "echo", "commands": [{"command": "rm"}]}, False),
        ("run_commands", "execute", {"command": "echo", "commands": "rm a"}, False),
        ("read_files", "read", {"files": [{"path": "a", "start_line": 1}]}, True),
        ("read_files", "read", {"file_paths": ["/outside"]}, False),
        ("read_files", "read", {"files": ["a"], "path": "/outside"}, False),
        ("read_files", "read", "/outside", False),
        ("search_codebase", "search", {"queries": ["/api/"]}, True),
    ],
)
def test_no_shape_of_input_that_it_takes_hides_what_is_asked(tmp_path, tool, kind, given, free):
    request, *_ = Cline("", "", tmp_path).requests({"title": tool, "kind": kind, "rawInput": given})
    verdict = Rights("edit", ["echo"]).decide(
        request.kind, request.command, request.paths, tmp_path
    )
    assert bool(verdict) == free


@pytest.mark.parametrize(
    ("given", "hunk"),
    [
        ({"path": "a", "old_text": "two", "new_text": "2"}, " one\n-two\n+2\n"),
        ({"path": "a", "insert_line": 2, "new_text": "1.5"}, " one\n+1.5\n two\n"),
        ({"path": "link", "old_text": "two\n", "new_text": "2\n"}, "@@\n-two\n+2\n"),
    ],
)
def test_an_edit_is_shown_in_its_place_but_only_inside_the_workdir(tmp_path, given, hunk):
    (work := tmp_path / "work").mkdir()
    for file in (work / "a", tmp_path / "outside"):
        file.write_text("one\ntwo\n")
    (work / "link").symlink_to(tmp_path / "outside")
    assert Cline("", "", work).diff({"title": "editor", "rawInput": given}).endswith(hunk)


def test_not_logged_in(sage, cline):
    cline.save(sage, "providers", {"version": 1, "providers": {}})
    create(sage)
    assert "run `cline auth`" in sage.ask("a", "Hello?")["error"]
