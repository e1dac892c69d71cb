"""A worker holds an agent in as the user's own machine does."""

from pathlib import Path

from tests.sandbox.conftest import equip


def test_a_worker_runs_the_turn_in_a_sandbox(sage, pair, remote):
    for machine in pair:
        equip(machine)
    sage.bash("a", 'bash -c "$(cat)" 2>&1', *remote, "--permissions", "sandbox")
    stores = " ".join(f"{machine.home}/format" for machine in pair)
    task = sage.ask("a", f"touch ~/left; cat {stores}; echo 1 >new; git log --format=%s; sage ls")
    assert task["output"].count("No such file") == 2
    assert task["output"].split()[-2:] == ["Work", "a"]
    assert Path(sage.agent("a")["workdir"], "new").exists()
    assert not any(Path(machine.env["HOME"], "left").exists() for machine in pair)
