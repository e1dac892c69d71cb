"""A small load. `scripts/bench load` runs the large one."""

from tests.support import load

NO_FIFOS = """
import errno, os
def mkfifo(*_):
    raise OSError(errno.EPERM, "this mount has no FIFOs")
os.mkfifo = mkfifo
"""


def test_no_task_is_lost_doubled_or_out_of_order(sage):
    sage.configure("[limits]\nidle_seconds = 0.01")  # so that senders also meet runners that leave
    assert load.run(sage, senders=4, agents=6, tasks=400) == {
        "lost": 0,
        "doubled": 0,
        "out of order": 0,
    }


def test_where_wake_ups_cannot_be_had_everything_polls(sage):
    (sage.root / "sitecustomize.py").write_text(NO_FIFOS)
    sage.env["PYTHONPATH"] = str(sage.root)
    assert load.run(sage, senders=2, agents=2, tasks=20) == {
        "lost": 0,
        "doubled": 0,
        "out of order": 0,
    }
    assert not [path for path in (sage.home / "run").rglob("*") if path.is_fifo()]
