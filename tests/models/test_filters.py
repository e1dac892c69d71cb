"""`ll-eval` and `ll-dispatch` as commands, with scripted replies."""

import json
import socket
import subprocess

import pytest

from tests.support.model import Call, Reply

HELLO = '[{"role":"user","content":"hi"}]'


def lines(done):
    return [json.loads(line) for line in done.stdout.split("\n")[:-1]]


def evaluate(sage, *flags, **options):
    return sage.run(*flags, program="ll-eval", **{"input": HELLO} | options)


def dispatch(sage, name, arguments, *flags, code=1):
    payload = {"name": name, "arguments": arguments}
    event = json.dumps({"type": "tool_call", "source": "assistant", "payload": payload})
    return sage.run(*flags, program="ll-dispatch", input=event, code=code)


@pytest.mark.parametrize("runtime", ["ollama", "openai"])
def test_tokens_are_flushed_as_they_come(sage, model, runtime):
    reply = Reply("One two", Call("print_file", {"path": "a"}, id="c1"), held=True)
    model.script(reply)
    flags = ["--runtime", runtime, "--host", "127.0.0.1", "--port", model.url.rpartition(":")[2]]
    with sage.popen(*flags, "--tools", program="ll-eval") as process:
        process.stdin.write(HELLO)
        process.stdin.close()
        first = process.stdout.readline()
        reply.release()
        rest = [json.loads(line) for line in process.stdout]

    assert first == '{"type":"token","source":"assistant","payload":{"text":"One "}}\n'
    assert [each["type"] for each in rest] == ["token", "tool_call", "usage", "message_complete"]
    assert rest[1]["payload"] == {"id": "c1", "name": "print_file", "arguments": {"path": "a"}}
    assert {"list_directory", "print_file", "fetch_url"} < set(model.requests[0].tools)


def test_a_dry_run_prints_llayers_request(sage):
    [request] = lines(evaluate(sage, "--dry-run"))
    expected = {"model": "llama3.2:1b", "messages": json.loads(HELLO), "stream": True, "tools": []}
    assert expected.items() <= request.items()
    assert lines(evaluate(sage, "--dry-run", env={"LLAYER_MODEL": "x"}))[0]["model"] == "x"


def test_bad_input_and_no_input(served, model):
    assert evaluate(served, input=" \n").stdout == ""
    assert "one JSON array" in evaluate(served, input='{"type":"message"}', code=1).stderr
    assert "Unknown option" in evaluate(served, "--nope", code=2).stderr
    assert "Missing value for --model" in evaluate(served, "--model", "", code=2).stderr
    assert not model.requests


def test_a_dead_server_is_an_error_event(served):
    assert evaluate(served, "--health-check").stdout == ""
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        port = ["--port", unserved.getsockname()[1]]
        [event] = lines(evaluate(served, *port, code=1))
        assert "cannot reach" in evaluate(served, *port, "--health-check", code=1).stderr
    assert event["type"] == "error"
    assert "ollama serve" in event["payload"]["text"]


def test_a_closed_pipe_is_quiet(served, model):
    model.script("One two three")
    process = served.popen(program="ll-eval")
    process.stdout.close()
    assert (process.communicate(HELLO)[1], process.returncode) == ("", 0)


def test_dispatch_has_llayers_results_and_exit_codes(sage):
    (sage.root / "outside").write_text("text")
    [event] = lines(dispatch(sage, "print_file", {"path": "../outside"}))
    expected = {"tool_name": "print_file", "text": "Contents of ../outside:\ntext"}
    assert event == {"type": "tool_result", "source": "tool", "payload": expected}

    unknown = dispatch(sage, "nope", {}, code=0)
    assert (unknown.stdout, unknown.stderr) == ("", "Unknown tool: nope\n")
    assert sage.run(program="ll-dispatch", input='{"type":"token","payload":{}}').stdout == ""


@pytest.mark.parametrize(
    ("name", "arguments", "flags", "made"),
    [
        ("write_file", {"path": "x", "content": ""}, [], True),
        ("write_file", {"path": "x", "content": ""}, ["--permissions", "ask"], False),
        ("write_file", {"path": "x", "content": ""}, ["--permissions", "read-only"], False),
        ("write_file", {"path": "link/x", "content": ""}, [], False),
        ("run_command", {"command": "touch x"}, [], False),
        ("run_command", {"command": "touch x"}, ["--allow", "touch"], True),
        ("run_command", {"command": "touch x"}, ["--permissions", "full"], True),
        ("poke", {}, [], False),
        ("poke", {}, ["--allow", "poke"], True),
    ],
)
def test_dispatch_keeps_to_its_permissions(sage, script, name, arguments, flags, made):
    script("# Make a file.\npoke() { touch x; }")
    (sage.cwd / "link").symlink_to(sage.root)
    [event] = lines(dispatch(sage, name, arguments, *flags))
    assert ("error" not in event["payload"]) == made == (sage.cwd / "x").exists()
    assert not (sage.root / "x").exists()


def test_the_filters_make_an_agent(served, model):
    model.script(Call("write_file", {"path": "a", "content": "b"}), "Done.")
    agent = """
        echo "make a" | ll-read > history
        until ll-context < history | ll-eval --tools | tee -a history | ll-dispatch >> history
        do :; done
    """
    subprocess.run(["bash", "-c", agent], cwd=served.cwd, env=served.env, check=True)
    assert (served.cwd / "a").read_text() == "b"
    assert model.requests[1].news == "Wrote a."
