"""In what order the tests run, on which worker, and with what seed."""

import subprocess
from functools import cache

import pytest

from tests.support import tools

LONGEST = ("vscode/", "runtimes/test_conformance", "cluster/", "models/", "mcp/", "git/test_memory")
"""These go first, so that no worker is left to finish one alone."""


@pytest.hookimpl(tryfirst=True)  # xdist reads the groups in its own hook
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.removeprefix("tests/").startswith(LONGEST))
    for item in items:
        if group := _sharing(item):
            item.add_marker(pytest.mark.xdist_group(group))


def _sharing(item):
    """Tests that share a server go to one worker, which starts it once. All others are spread."""
    fixtures = getattr(item, "_fixtureinfo", None)
    scopes = {each[-1].scope for each in fixtures.name2fixturedefs.values()} if fixtures else ()
    if "package" in scopes:
        return item.path.parent.name
    return f"{item.path.parent.name}.{item.path.stem}" if "module" in scopes else None


@cache
def _seed():
    head = ["git", "rev-parse", "--short=10", "HEAD"]
    commit = subprocess.run(head, cwd=tools.ROOT, capture_output=True, text=True).stdout.strip()
    return tools.MACHINE_ENV.get("SAGE_TEST_SEED") or commit or "0"


@pytest.fixture(scope="session")
def seed():
    """For a test that takes a sample, so that each commit takes another."""
    return _seed()


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"To take the same samples again: SAGE_TEST_SEED={_seed()}")
