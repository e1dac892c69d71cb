"""Faults that no real CLI makes on demand, from a stand-in."""

from contextlib import suppress

import psutil
import pytest

from tests.support.sage import until
from tests.support.stand_in import install


@pytest.fixture
def send(sage):
    """Send a task to an agent whose CLI is this Python code."""

    def send(body):
        install(sage.root / "bin", body)
        sage("create", "a", "--runtime", "claude-code", "--workdir", sage.cwd)
        return sage.send("a", "go")

    return send


def outcome(sage, task):
    task = sage.finish(task)
    return task["status"], task["error"] or task["output"]


def survivors(sage):
    commands = []
    for process in sage.processes():
        with suppress(psutil.Error):  # it may end as we look
            commands.append(process.cmdline())
    return [words for words in commands if "987" in words or "--print" in words]


def test_a_line_of_20_mb(sage, send):
    task = send("write(token('é' * 10_000_000), result())")
    assert outcome(sage, task) == ("done", "é" * 10_000_000)


def test_a_line_past_the_limit_is_refused_by_name(sage, send):
    sage.configure("[limits]\nevent_bytes = 100_000\n")
    status, error = outcome(sage, send("while True: write(b'x' * 4096)"))
    assert status == "failed"
    assert "event_bytes" in error


def test_characters_split_across_reads(sage, send):
    task = send("""
        import fcntl, termios
        for byte in token("é\\u2028😀"):
            write(bytes([byte]))
            while any(fcntl.ioctl(1, termios.FIONREAD, bytes(4))):
                time.sleep(0.001)
        write(result())
    """)
    assert outcome(sage, task) == ("done", "é\u2028😀")


def test_banners_and_unknown_events(sage, send):
    task = send("""
        write(b"An update is available!\\r\\n\\n[1, 2]\\n{broken\\n\\xff\\xfe\\n", token("one"))
        write(line(type="novelty"), line(type="assistant"), line(type="system", subtype="new"))
        write(line(type="rate_limit_event", rate_limit_info={"status": "allowed"}), line())
        write(token(" two half").replace(b"half", rb"\\ud83d"), result().rstrip())
    """)
    assert outcome(sage, task) == ("done", "one two ?")


def test_a_flood_on_stderr(sage, send):
    task = send("sys.stderr.write('noise\\n' * 10_000_000); write(token('heard'), result())")
    assert outcome(sage, task) == ("done", "heard")
    assert (sage.home / "logs" / "a.log").stat().st_size < 1_000_000


def test_a_hang_after_the_result(sage, send):
    task = send("""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        write(token("finished"), result())
        time.sleep(987)
    """)
    assert outcome(sage, task) == ("done", "finished")
    sage.run("stop", "a")
    assert not survivors(sage)


@pytest.mark.parametrize(("ending", "status"), [("result()", "done"), ("b''", "failed")])
def test_a_background_child_that_holds_the_pipe(sage, send, ending, status):
    task = send(f"subprocess.Popen(['sleep', '987'], start_new_session=True); write({ending})")
    assert sage.finish(task)["status"] == status


def test_a_wait_on_stdin_is_ended_by_closing_it(sage, send):
    task = send("""
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        write(token('finished'), result())
        sys.stdin.read()
        open('closed', 'w')
    """)
    assert outcome(sage, task) == ("done", "finished")
    sage.run("stop", "a")
    assert (sage.cwd / "closed").exists()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("write(result(is_error=True, result='out of tea'))", "out of tea"),
        ("write(result(subtype='error_max_turns', is_error=True))", "error_max_turns"),
        ("write(token('half an'))", "ended without a result"),
        ("sys.exit('bad flag')", "exited with 1: bad flag"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "killed by signal 9"),
    ],
)
def test_done_is_earned(sage, send, body, cause):
    status, error = outcome(sage, send(body))
    assert status == "failed"
    assert cause in error


def test_started_from_inside_another_agent(sage, send):
    sage.env |= {"CLAUDECODE": "1", "CLAUDE_CODE_ENTRYPOINT": "cli", "CLAUDE_CODE_USE_BEDROCK": "1"}
    task = send("write(token(' '.join(name for name in os.environ if 'CLAUDE' in name)), result())")
    names = set(sage.finish(task)["output"].split())
    assert names == {"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_ENABLE_TODO_TOOLS"}


def test_a_path_that_lacks_the_cli(sage):
    install(sage.root / "elsewhere", "write(token('found'), result())")
    refusal = sage.run("create", "a", "--runtime", "claude-code", code=1).stderr
    assert "claude is not on the PATH" in refusal
    assert "`path` in config.toml" in refusal

    sage.configure(f'path = ["{sage.root / "elsewhere"}"]')
    sage("create", "a", "--runtime", "claude-code")
    assert outcome(sage, sage.send("a", "go")) == ("done", "found")


def test_a_path_that_lacks_the_node_that_the_cli_needs(sage):
    (sage.root / "bin" / "codex").write_text("#!/usr/bin/env node\n")
    (sage.root / "bin" / "codex").chmod(0o755)
    assert "node is not on the PATH" in sage.run("create", "a", "-r", "codex", code=1).stderr


def test_a_long_silence_shows_in_status(sage, send):
    task = send("write(token('thinking')); time.sleep(987)")
    until(lambda: sage.said("a"))
    until(lambda: sage.agent("a")["silent"] >= 2)
    sage.run("cancel", task)
    assert sage.finish(task)["output"] == "thinking"
    assert sage.agent("a")["silent"] is None


def test_a_steer_that_misses_the_end_of_a_codex_turn_starts_another(sage):
    server = """
        write(line(id=opening["id"], result={}))
        def notify(method, **params):
            write(line(method=method, params={"threadId": "t", **params}))
        for message in map(json.loads, sys.stdin):
            if message["method"] == "turn/steer":
                notify("turn/completed", turn={"status": "completed"})
                write(line(id=message["id"], error={"message": "no active turn"}))
            elif "id" in message:
                write(line(id=message["id"], result={"thread": {"id": "t"}, **message["params"]}))
            if message["method"] == "turn/start":
                text = message["params"]["input"][0]["text"]
                notify("item/completed", item={"type": "agentMessage", "id": "m", "text": text})
                if text == "too late":
                    notify("turn/completed", turn={"status": "completed"})
    """
    install(sage.root / "bin", server, "codex")
    sage("create", "a", "--runtime", "codex")
    task = sage.send("a", "go")
    until(lambda: sage.said("a"))
    sage.run("steer", "a", "too late")
    assert outcome(sage, task) == ("done", "too late")


def test_doctor_warns_of_a_release_that_is_too_old(sage):
    (sage.root / "bin" / "claude").write_text("#!/bin/sh\necho '2.1.40 (Claude Code)'\n")
    (sage.root / "bin" / "claude").chmod(0o755)
    assert "2.1.40 (Claude Code); update it" in sage.run("doctor").stdout
