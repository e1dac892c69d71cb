"""Reading and ending a child process."""

import os
from pathlib import Path

import anyio
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sage_core.base.errors import SageError
from sage_core.process import children
from sage_core.process.spawner import Spawner

HERE = {"cwd": Path(), "env": {"PATH": os.defpath}}
PIECES = st.sampled_from([b"\n", b"\r\n", "\u2028".encode(), b"x" * 70_000]) | st.binary()


@settings(max_examples=30)
@given(st.lists(PIECES, max_size=8))
def test_only_a_line_feed_ends_a_line(pieces):
    async def through_cat():
        async with children.spawn(["cat"], **HERE) as child, anyio.create_task_group() as group:

            async def feed():
                for piece in pieces:
                    await child.send(piece)
                child.close_stdin()

            group.start_soon(feed)
            return [line async for line in child.lines()]

    *whole, last = b"".join(pieces).split(b"\n")
    assert anyio.run(through_cat) == whole + ([last] if last else [])


def test_a_cancel_interrupts_first_and_leaks_nothing(tmp_path):
    script = 'trap "touch $0; exit" INT; echo ready; while :; do sleep 0.1; done'

    async def cancel():
        before = psutil.Process().num_fds()
        with anyio.CancelScope() as scope:
            async with children.spawn(
                ["sh", "-c", script, str(tmp_path / "told")], **HERE
            ) as child:
                async for _ in child.lines():
                    scope.cancel()
        assert psutil.Process().num_fds() <= before  # an earlier test's may close meanwhile

    anyio.run(cancel)
    assert (tmp_path / "told").exists()


def test_a_program_that_is_not_there():
    with pytest.raises(SageError, match="cannot run no-such-program"):
        anyio.run(lambda: Spawner(HERE["cwd"], HERE["env"]).capture(["no-such-program"]))
