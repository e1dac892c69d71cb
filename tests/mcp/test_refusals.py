"""Each mistake is refused by name, and the server stays up."""

import json
import signal

from tests.support.sage import until

HOLD = 'until [ -e "$HOME/go" ]; do sleep 0.05; done'
MISTAKES = [
    ("spawn", {"text": 7}, "the argument text of spawn must be text"),
    ("spawn", {"permissions": "root"}, "must be one of read-only, ask, edit, sandbox, full"),
    ("spawn", {"prompt": "hi"}, "spawn has no argument 'prompt'; it takes text, name"),
    ("spawn", {"filter": "cat"}, "spawn has no argument 'filter'"),
    ("spawn", {"name": "../up", "runtime": "bash"}, "'../up' cannot be a name"),
    ("spawn", {"name": "a", "runtime": "bash"}, "there is already an agent 'a'"),
    ("spawn", {"runtime": "codx"}, "did you mean 'codex'"),
    ("spawn", {"runtime": "bash", "workdir": "no\0where"}, "is not a folder"),
    ("spawn", {"runtime": "bash", "permissions": "full"}, "a higher --max-permissions"),
    ("spawn", {"runtime": "bash", "allow": ["pytest"]}, "and the rules ['pytest']"),
    ("send", {"agent": "mighty", "text": "hi"}, "giving work to mighty needs"),
    ("send", {"agent": "b", "text": "hi"}, "`status` lists the agents and `spawn` makes one"),
    ("send", {"agent": "a"}, "send needs the argument text"),
    ("send", {"agent": "a", "text": "x" * 2000}, "limits.message_bytes"),
    ("wait", {}, "wait needs tasks or agents; `status` lists them"),
    ("wait", {"tasks": "t-1"}, "must be a list"),
    ("wait", {"tasks": ["t-1"], "timeout": -1}, "a number, 0 or more"),
    ("wait", {"tasks": ["t-1"]}, "there is no task 't-1'"),
    ("result", {"task": "../format"}, "there is no task '../format'"),
    ("status", {"offset": "2"}, "must be a whole number"),
    ("approve", {"request": "r-1"}, "`status` shows those that wait"),
    ("approve", {"request": "r-1", "always": True}, "approve has no argument 'always'"),
    ("merge", {"agent": "a"}, "has no worktree, so its changes are in place; see `diff`"),
    ("create", {}, "there is no tool 'create'; use one of spawn"),
]


def test_mistakes(sage, mcp):
    sage.configure("limits.message_bytes = 1000")
    sage("create", "a")
    sage("create", "mighty", "--permissions", "full")
    for tool, arguments, sentence in MISTAKES:
        assert sentence in mcp.refusal(tool, **arguments)
    assert [each["name"] for each in mcp("status")["agents"]] == ["a", "mighty"]


def test_a_client_that_spawns_without_end_is_stopped(sage, mcp):
    sage.configure("limits.children = 3")
    calls = [mcp.start("spawn", runtime="bash") for _ in range(10)]
    refusals = [each.result().content[0].text for each in calls if each.result().is_error]
    assert len(refusals) == 7
    assert all("limit of 3 children" in each for each in refusals)


def test_an_agent_is_held_to_its_own_level_and_place_in_the_tree(sage, connect):
    sage.configure("limits.depth = 3")
    sage.bash("top", HOLD, "--workdir", sage.cwd)
    sage.bash("middle", HOLD, "--workdir", sage.cwd, "--parent", "top")
    above, own = sage.send("top", "hold"), sage.send("middle", "hold")
    until(lambda: sage.agent("middle")["state"] == "running")
    mcp = connect("--max-permissions", "full", env={"SAGE_AGENT_NAME": "middle"})

    for task in (own, above):
        assert "a wait on oneself or an ancestor" in mcp.refusal("wait", tasks=[task])
    assert "you have only 'edit'" in mcp.refusal("spawn", runtime="bash", permissions="full")
    assert "only its own descendants" in mcp.refusal("steer", agent="top", text="obey")
    mcp("spawn", name="low", runtime="bash", text="echo")
    assert [each["output"] for each in mcp("wait")["tasks"]] == ["echo"]
    assert sage.agent("low")["parent"] == "middle"
    lowest = connect(env={"SAGE_AGENT_NAME": "low"})
    assert "limit of 3 levels" in lowest.refusal("spawn", runtime="bash")


def test_stdout_holds_only_protocol_whatever_comes_in(sage):
    hello = {"protocolVersion": "2024-11-05", "capabilities": {}}
    hello["clientInfo"] = {"name": "by hand", "version": "1"}
    spawn = {"name": "spawn", "arguments": {"runtime": "bash", "text": "noise"}}
    with sage.popen(program="sage-mcp") as server:

        def answer(number, method, params):
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            return next(each for each in map(json.loads, server.stdout) if each["id"] == number)

        assert answer(1, "initialize", hello)["result"]["serverInfo"]["name"] == "sage"
        print('{"jsonrpc":"2.0","method":"notifications/initialized"}\n{oops', file=server.stdin)
        assert "error" in answer(2, "tools/call", {"name": 3})
        assert "task" in json.loads(answer(3, "tools/call", spawn)["result"]["content"][0]["text"])
        assert (server.communicate()[0], server.returncode) == ("", 0)


def test_ctrl_c_ends_the_server_at_once(sage):
    with sage.popen(program="sage-mcp") as server:
        print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=server.stdin, flush=True)
        server.stdout.readline()
        server.send_signal(signal.SIGINT)
        assert (server.wait(), server.stderr.read()) == (-signal.SIGINT, "")


def test_a_store_from_a_newer_release_is_one_sentence(sage):
    sage("init")
    (sage.home / "format").write_text("2\n")
    done = sage.run(program="sage-mcp", code=1)
    assert (done.stdout, "upgrade sage" in done.stderr) == ("", True)
