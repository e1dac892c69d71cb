from contextlib import ExitStack

import pytest

from tests.support.mcp_client import connected, stdio


@pytest.fixture
def connect(sage):
    """Start a server on the scratch home. `mode="legacy"` speaks the protocol before 2026."""
    with ExitStack() as stack:

        def start(*flags, env=None, **options):
            return stack.enter_context(connected(stdio(sage, *flags, env=env), **options))

        yield start


@pytest.fixture
def mcp(connect):
    return connect()
