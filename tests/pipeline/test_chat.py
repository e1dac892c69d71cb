"""ll-agent, and the examples of docs/pipeline.md, against scripted replies."""

import json
import os
import pty
import re
import signal
import socket
import sys
from contextlib import suppress

import pytest

from sage_core.protocol.events import message, message_complete, token
from tests.support.histories import SAVED, compact
from tests.support.model import Call, Reply
from tests.support.sage import BIN, until
from tests.support.tools import ROOT

ON_ITS_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
CTRL_A, CTRL_C, CTRL_D, UP = "\x01", "\x03", "\x04", "\x1b[A"


@pytest.fixture
def model(sage, model):
    sage.env["OLLAMA_HOST"] = model.url
    return model


class Terminal:
    def __init__(self, sage):
        self._keys, screen = pty.openpty()
        os.set_blocking(self._keys, False)
        self._unread = ""
        self.process = sage.popen(
            "-c", ON_ITS_TERMINAL, BIN / "ll-agent", program=sys.executable,
            stdin=screen, stdout=screen, stderr=screen, env={"TERM": "xterm", "NO_COLOR": "1"},
        )  # fmt: skip
        os.close(screen)

    def type(self, keys):
        os.write(self._keys, keys.encode())

    def expect(self, text):
        def shown():
            with suppress(OSError):
                self._unread += os.read(self._keys, 1 << 16).decode(errors="replace")
            return text in self._unread

        until(shown)
        self._unread = self._unread.partition(text)[2]

    def enter(self, line):
        self.expect("> ")
        self.type(line + "\r")

    def leave(self):
        self.expect("> ")
        self.type(CTRL_D)
        assert self.process.wait() == 0
        os.close(self._keys)


def kinds(sage):
    lines = (sage.cwd / ".llayer_history").read_text().splitlines()
    return [each["type"] for each in map(json.loads, lines) if each["type"] != "usage"]


def contents(model):
    return [each["content"] for each in model.requests[-1].body["messages"]]


def test_a_chat_goes_on_from_llayers_history(sage, model):
    earlier = [message("Be brief.", "system"), message("Hi"), token("Hello"), message_complete()]
    (sage.cwd / ".llayer_history").write_text(compact(earlier) + '{"type":"tok')
    model.script("First answer.", "Second answer.")
    done = sage.run(program="ll-agent", input="one\n\ntwo\r\nquit\nnever\n")
    assert done.stdout == "First answer.\nSecond answer.\nGoodbye.\n"
    assert contents(model) == ["Be brief.", "Hi", "Hello", "one", "First answer.", "two"]
    assert not model.requests[-1].tools
    assert os.listdir(sage.cwd) == [".llayer_history"]
    replay = sage.run(program="ll-print", input=(sage.cwd / ".llayer_history").read_text())
    assert replay.stdout == "Hello\nFirst answer.\nSecond answer.\n"


def test_tools_are_for_the_request_that_asks_for_them(sage, model):
    (sage.cwd / "note").write_text("milk")
    model.script(Call("print_file", {"path": "note"}), "Buy milk.", "Welcome.")
    done = sage.run(program="ll-agent", input="/tools What do I need?\nThanks\n")
    assert done.stdout == "Buy milk.\nWelcome.\n"
    assert "Read note" in done.stderr
    assert [bool(each.tools) for each in model.requests] == [True, True, False]
    assert contents(model)[0] == "What do I need?"
    assert "milk" in model.requests[1].news
    assert "print_file" in sage.run(program="ll-agent", input="/tools\n").stdout


def test_sage_chat_is_the_same_program(sage, model):
    model.script("Hello.")
    flags = ("--runtime", "openai", "--model", "m", "--host", f"{model.url}/v1")
    assert sage.run("chat", *flags, input="Hi\n").stdout == "Hello.\n"
    assert kinds(sage) == ["message", "token", "message_complete"]


def test_llayers_loop_runs_on_the_filters(sage, model):
    (sage.cwd / "note").write_text("milk")
    model.script(Call("print_file", {"path": "note"}), "Buy milk.")
    script = """echo "What do I need?" | ll-read > h
        step() { ll-context < h | ll-eval --tools | tee -a h latest | ll-print; }
        step; until ll-dispatch < latest >> h; do rm latest; step; done"""
    done = sage.run("-eo", "pipefail", "-c", script, program=sage.root / "bin" / "bash")
    assert done.stdout == "\nBuy milk.\n"
    assert "milk" in model.requests[1].news


@pytest.mark.parametrize("way", ["utf-16", "pretty-crlf"])
def test_an_agent_remembers_a_history_that_was_saved_again(sage, model, way):
    model.script("Noted.", "Milk.")
    sage("create", "w", "-r", "ollama", "-m", "m")
    sage.ask("w", "I need milk")
    (sage.folder("w") / "history.jsonl").write_bytes(SAVED[way](sage.history("w")))
    assert sage.ask("w", "What do I need?")["output"] == "Milk."
    assert contents(model)[1:] == ["I need milk", "Noted.", "What do I need?"]
    printed = sage.run(program="ll-print", input=(sage.folder("w") / "history.jsonl").read_text())
    assert (printed.stdout, printed.stderr) == ("Noted.\nMilk.\n", "")


def test_undo_forgets_one_turn_at_a_time(sage, model):
    model.script("A", "B", "C")
    done = sage.run(program="ll-agent", input="/undo\na\nb\n/undo\nc\n")
    assert done.stdout == "Nothing to undo.\nA\nB\nUndid: b\nC\n"
    assert contents(model) == ["a", "A", "c"]


def test_a_failed_request_is_recorded_and_the_chat_goes_on(sage, model):
    model.script(Reply("no such thing", status=400), "Better.")
    done = sage.run(program="ll-agent", input="a\nb\n", code=1)
    assert (done.stdout, "no such thing" in done.stderr) == ("Better.\n", True)
    assert kinds(sage) == ["message", "error", "message", "token", "message_complete"]


def test_a_dead_server_ends_it_before_it_begins(sage):
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        port = unserved.getsockname()[1]
        done = sage.run("--port", port, program="ll-agent", input="hi\n", code=1)
    assert done.stderr.startswith("error: ")
    assert not os.listdir(sage.cwd)


def test_an_interrupt_ends_a_piped_chat_with_a_whole_history(sage, model):
    model.script(Reply("Half", held=True))
    with sage.popen(program="ll-agent") as process:
        print("go", file=process.stdin, flush=True)
        assert process.stdout.read(4) == "Half"
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, "")
    assert kinds(sage) == ["message", "token", "message_complete"]


def test_an_interrupt_ends_a_chat_that_waits_for_its_first_request(sage, model):
    with sage.popen(program="ll-agent", env={"PYTHONUNBUFFERED": "1"}) as process:
        print("/undo", file=process.stdin, flush=True)
        assert process.stdout.readline() == "Nothing to undo.\n"
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (130, "")


def test_lines_can_be_edited_and_brought_back(sage, model):
    (sage.cwd / ".llayer_history").write_text(compact([message("world")]))
    model.script("Hi.")
    terminal = Terminal(sage)
    terminal.enter(f"{UP}{CTRL_A}hello ")
    terminal.expect("Hi.")
    terminal.leave()
    assert contents(model)[-1] == "hello world"


def test_ctrl_c_stops_the_answer_and_not_the_chat(sage, model):
    model.script(Reply("Half", held=True), "Whole.")
    terminal = Terminal(sage)
    terminal.enter("go")
    terminal.expect("Half")
    terminal.type(CTRL_C)
    terminal.expect("Stopped.")
    terminal.enter("again")
    terminal.expect("Whole.")
    terminal.leave()
    assert contents(model) == ["go", "Half", "again"]
    assert kinds(sage) == ["message", "token", "message_complete"] * 2


def test_a_command_asks_and_ctrl_c_ends_it_with_a_result(sage, model):
    refused, hanging = "touch refused #\x1b]0;hidden\x07", "touch began; sleep 600"
    model.script(*(Call("run_command", {"command": each}) for each in (refused, hanging)))
    terminal = Terminal(sage)
    terminal.enter("/tools go")
    terminal.expect("#\\x1b]0;hidden\\x07")
    for answer in ("n", "y"):
        terminal.expect("Allow? [y/N] ")
        terminal.type(answer + "\r")
    until((sage.cwd / "began").exists)
    terminal.type(CTRL_C)
    terminal.expect("Stopped.")
    until(lambda: [each.pid for each in sage.processes()] == [terminal.process.pid])
    terminal.leave()
    assert not (sage.cwd / "refused").exists()
    assert kinds(sage) == ["message", *["tool_call", "message_complete", "tool_result"] * 2]


def test_the_examples_in_the_docs(sage, model):
    model.script("Hello to you.")
    examples = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "pipeline.md").read_text(), re.S)
    done = sage.run("-eo", "pipefail", "-c", "".join(examples), program=sage.root / "bin" / "bash")
    assert done.stdout.splitlines() == [
        "Hello to you.",
        '[{"role":"system","content":"You are terse."},'
        '{"role":"user","content":"Print some digits of pi"}]',
        "[system] You are terse.",
    ]
