"""The watch that is kept over every test sees what it is there to see."""

CARELESS = """#!
import subprocess, time, warnings
time.sleep(0.001)
subprocess.run(["sleep", "0"])
warnings.warn("out of date", DeprecationWarning, stacklevel=3)
"""
CAREFUL = """#!
import time
await anyio.to_thread.run_sync(time.sleep, 0.001)
await anyio.run_process(["sleep", "0"])
"""


def test_blocking_calls_and_warnings_in_a_runner_are_found(sage, stage, findings):
    stage.puppet("w")
    assert sage.ask("w", CAREFUL)["status"] == "done"
    assert not findings.exists()

    assert sage.ask("w", CARELESS)["status"] == "done"
    found = findings.read_text()
    findings.unlink()
    assert "sleep on an event loop" in found
    assert "process wait on an event loop" in found
    assert "DeprecationWarning: out of date" in found
