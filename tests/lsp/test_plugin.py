"""The protocol that a plugin builds on."""

import json
import re

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.support import lsp_client, mcp_client, tools
from tests.support.sage import until


def test_a_task_streams_is_steered_approved_and_cancelled(sage, plugin):
    plugin("subscribe")
    assert plugin.agents() == {}
    agent = plugin("create", name="worker")
    assert (agent["runtime"], agent["workdir"]) == ("actor", str(sage.cwd))
    assert list(plugin.agents()) == ["worker"]
    plugin("subscribe", agent="worker", format="pieces")
    task = plugin("send", agent="worker", text="say Look; say ing.; read a.py; hold; hold")["id"]

    until(lambda: plugin.agents()["worker"]["activity"] == "Read a.py")
    assert plugin("steer", agent="worker", text="ask make test", once=True)["delivered"] == "live"
    (request,) = until(lambda: plugin.agents()["worker"]["requests"])
    assert plugin.agents()["worker"]["state"] == "waiting"
    plugin("approve", request=request["id"])
    until(lambda: plugin.drawn("worker", "pieces")[-1]["text"] == "I may.")
    plugin("cancel", task=task)

    last = until(lambda: plugin.agents()["worker"]["last"])
    assert (last["id"], last["status"]) == (task, "cancelled")
    until(lambda: plugin.drawn("worker", "pieces")[-1]["kind"] == "task")
    assert [(p["kind"], p["id"], p["status"]) for p in plugin.drawn("worker", "pieces")] == [
        ("message", "", ""),
        ("token", "", ""),
        ("tool_call", "c1", ""),
        ("tool_result", "c1", ""),
        ("steer", "", ""),
        ("approval", request["id"], "waiting"),
        ("approval", request["id"], "allowed"),
        ("token", "", ""),
        ("task", task, "cancelled"),
    ]
    plugin("open", agent="worker")
    assert plugin.heard["sage/open"] == [{"agent": "worker", "diff": False}]
    client = plugin.client
    assert not any([plugin.questions, client.progress_reports, client.shown_documents])


def test_a_task_from_any_door_is_seen_and_steered_through_the_others(sage, plugin):
    with mcp_client.connected(mcp_client.stdio(sage)) as mcp:
        plugin("create", name="worker", text="say from lsp; hold; hold")
        plugin("subscribe", agent="worker", format="markdown")
        until(lambda: "from lsp" in sage.said("worker"))
        assert "from lsp" in sage.run("peek", "worker").stdout
        assert "from lsp" in json.dumps(mcp("peek", agent="worker"))
        sage("steer", "worker", "say -cli-", "--once")
        mcp("steer", agent="worker", text="say -mcp-", once=True)
        until(lambda: "✓ done" in plugin.drawn("worker"))
        assert re.findall(r"^-\w+-$", plugin.drawn("worker"), re.M) == ["-cli-", "-mcp-"]

        by_cli = sage.send("worker", "say one; hold")
        by_mcp = mcp("send", agent="worker", text="say two; hold")["id"]
    for task, word in (by_cli, "one"), (by_mcp, "two"):
        until(lambda word=word: plugin.drawn("worker").endswith(f"\n{word}"))
        plugin("steer", agent="worker", text="say  steered", once=True)
        assert sage.finish(task)["output"] == f"{word} steered"


def test_a_cursor_goes_on_after_a_restart_with_no_gap_or_repeat(sage, window):
    first = window(options=lsp_client.PLUGIN)
    first("create", name="worker")
    first("subscribe", agent="worker")
    task = first("send", agent="worker", text="count 50; hold; count 30000")["id"]
    until(lambda: len(first.drawn("worker", "events")) > 50)
    first.kill()
    sage("steer", "worker", "say meanwhile")
    assert sage.finish(task)["status"] == "done"

    second = window(options=lsp_client.PLUGIN)
    second("subscribe", agent="worker", cursor=first.heard["sage/events"][-1]["cursor"])
    until(lambda: second.heard["sage/events"][-1]["events"][-1]["type"] == "task")
    seen = first.drawn("worker", "events") + second.drawn("worker", "events")
    assert seen == sage.history("worker")
    assert not any(batch["reset"] for batch in second.heard["sage/events"])

    second("subscribe", agent="worker", limit=2)
    tail = second.heard["sage/events"][-1]
    assert (tail["reset"], tail["earlier"], tail["events"]) == (True, True, seen[-2:])


def test_markdown_goes_on_from_a_cursor_in_the_middle_of_a_code_block(sage, plugin):
    task = plugin("create", name="worker", text=r"say ```\nx = ; hold")["task"]
    plugin("subscribe", agent="worker", format="markdown")
    until(lambda: plugin.drawn("worker").endswith("\nx ="))
    plugin("unsubscribe", agent="worker")
    plugin("cancel", task=task)
    cursor = plugin.heard["sage/events"][-1]["cursor"]
    plugin("subscribe", agent="worker", format="markdown", cursor=cursor)
    until(lambda: "cancelled" in plugin.drawn("worker"))
    assert plugin.drawn("worker").endswith("\nx =\n```\n\n✗ cancelled by cli\n")


def test_a_request_is_shown_whole_and_says_if_it_can_become_a_rule(plugin):
    plugin("subscribe")
    plugin("create", name="worker", text="ask echo \x1b]$(rm x)\x07 \u202eok")
    (request,) = until(lambda: plugin.agents()["worker"]["requests"])
    assert (request["command"], request["always"]) == (r"echo \x1b]$(rm x)\x07 \u202eok", False)


def test_a_panel_redraws_when_the_history_is_cut(sage, plugin):
    plugin("create", name="worker")
    plugin("subscribe", agent="worker", format="markdown")
    for word in ("one", "two", "three"):
        plugin("wait", tasks=[plugin("send", agent="worker", text=f"say {word}")["id"]])
    until(lambda: plugin.drawn("worker").count("✓ done") == 3)

    plugin("rewind", agent="worker", to=2)
    until(lambda: "three" not in plugin.drawn("worker"))
    assert "two" in plugin.drawn("worker")

    history = sage.folder("worker") / "history.jsonl"
    history.write_text(history.read_text().partition('"say two"')[0].rpartition("\n")[0] + "\n")
    until(lambda: plugin.drawn("worker") == "## say one\n\none\n\n✓ done\n")
    assert not plugin.heard["sage/events"][-1]["earlier"]

    plugin("unsubscribe", agent="worker")
    plugin("wait", tasks=[plugin("send", agent="worker", text="say four")["id"]])
    assert "four" not in plugin.drawn("worker")


def test_a_worktree_is_reviewed_merged_and_forked(sage, repository, plugin):
    (repository() / "a.txt").write_text("old\n")
    offer = plugin("runtimes")
    assert (offer["default"], offer["repository"]) == ("actor", str(sage.cwd))
    installed = {each["name"]: each["installed"] for each in offer["runtimes"]}
    assert (installed["actor"], installed["codex"]) == (True, False)

    example = re.findall(r"```json\n(.*?)```", (tools.ROOT / "docs/lsp.md").read_text(), re.S)[1]
    attachment = json.loads(example) | {"path": str(sage.cwd / "cart.py")}
    agent = plugin("create", name="w", worktree=True)
    task = plugin("send", agent="w", text="write a.txt new", attachments=[attachment])
    assert "\ncart.py:12-14\n```py\ndef total" in task["text"]
    assert task["text"].endswith("- error at line 13: no attribute 'prise'")
    plugin("wait", tasks=[task["id"]])

    assert plugin("diff", agent="w", stat=True)["root"] == agent["workdir"]
    change = plugin("diff", agent="w", path="a.txt")
    assert (change["before"], change["after"]) == ("old\n", "new\n")
    assert plugin("merge", agent="w")["status"] == "merged"
    assert (sage.cwd / "a.txt").read_text() == "new\n"
    plugin("fork", agent="w", name="twin")
    assert len(plugin("history", agent="twin")["turns"]) == 1


def test_two_windows_each_have_their_own_agents_and_approvals(sage, repository, window):
    here, there = window(repository()), window(repository(sage.root / "other"))
    sage("create", "nomad")
    here("create", name="mine", text="ask make")
    there("create", name="theirs")
    for each in here, there:
        each("subscribe")
    assert (list(here.agents()), list(there.agents())) == (["mine", "nomad"], ["nomad", "theirs"])
    until(lambda: here.questions)
    (request,) = sage.agent("mine")["requests"]
    for verb, arguments in (
        ("send", {"agent": "mine", "text": "hello"}),
        ("subscribe", {"agent": "mine"}),
        ("approve", {"request": request["id"]}),
    ):
        with pytest.raises(JsonRpcException, match="mine belongs to another project"):
            there(verb, **arguments)
    assert not there.questions

    added = types.WorkspaceFoldersChangeEvent([types.WorkspaceFolder(sage.cwd.as_uri(), "")], [])
    change = types.DidChangeWorkspaceFoldersParams(added)
    there.notify(types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS, change)
    until(lambda: "mine" in there.agents() and there.questions)


def test_the_tree_follows_other_doors_and_dropped_files(sage, plugin):
    plugin("subscribe")
    for name, parent in {"top": None, "mid": "top", "end": "mid", "other": None}.items():
        plugin("create", name=name, parent=parent)
    until(lambda: list(plugin.agents()) == ["other", "top", "mid", "end"])
    sage("rm", "mid")
    until(lambda: "mid" not in plugin.agents())
    assert plugin.agents()["end"]["parent"] == "top"
    plugin("unsubscribe", agent="mid")

    (sage.folder("other") / "inbox/note.json").write_text('{"text": "fail no good"}')
    assert until(lambda: plugin.agents()["other"]["last"])["error"] == "no good"


def test_a_damaged_agent_is_shown_with_its_error_and_its_transcript(sage, plugin):
    task = plugin("create", name="worker", text="say Kept.")["task"]
    plugin("wait", tasks=[task])
    (sage.folder("worker") / "runtime.json").write_text('{"runtime": "actor", "workdir": 7}')
    (sage.folder("worker") / f"results/{task}.result.json").write_text("{")
    (sage.folder("worker") / f"results/{task}.status.json").unlink()
    plugin("subscribe")
    assert "workdir" in plugin.agents()["worker"]["error"]
    plugin("subscribe", agent="worker", format="markdown")
    assert "\nKept.\n" in plugin.drawn("worker")


def test_bad_commands_get_one_sentence_and_the_server_goes_on(sage, plugin):
    with open(sage.home / "runtimes/actor.py", "a") as runtime:
        runtime.write('print("Content-Length: 99\\r\\n\\r\\nis not for the editor", flush=True)')
    plugin("create", name="worker")
    send = {"agent": "worker", "text": "hello"}
    for command, arguments, complaint in (
        ("sage.send", [{"agent": "wroker", "text": "x"}], "did you mean 'worker'"),
        ("sage.send", [{"agent": "worker"}], "send needs the argument text"),
        ("sage.send", ["worker", "hello"], "takes one argument, a JSON object"),
        ("sage.send", [send | {"attachments": [{"text": "x"}]}], "needs path"),
        ("sage.send", [send | {"attachments": [{"path": "a", "lines": "1"}]}], "must be a list"),
        ("sage.subscribe", [{"agent": "worker", "format": "html"}], "one of events, markdown"),
        ("sage.open", [{"agent": "../x"}], "cannot be a name"),
        ("sage.dance", None, "there is no command sage.dance"),
    ):
        with pytest.raises(JsonRpcException, match=complaint) as refusal:
            plugin.run(types.Command("", command, arguments=arguments))
        assert "\n" not in refusal.value.message
    assert plugin("tasks")["tasks"] == []


def test_the_page_for_plugin_authors_names_every_command(plugin):
    page = (tools.ROOT / "docs/lsp.md").read_text()
    reference = (tools.ROOT / "docs/reference.md").read_text()
    for name in plugin.server.capabilities.execute_command_provider.commands:
        assert f"`{name}`" in page or f"`{name.removeprefix('sage.')}`" in reference
