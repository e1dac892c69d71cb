"""Which tests run, in what order and on which worker, and with what seed."""

import subprocess
from functools import cache

import pytest

from tests.support import tools

QUICK = (
    "cli/test_commands",
    "crash/test_model",
    "docs/",
    "engine/test_approvals",
    "engine/test_pure",
    "git/test_checkpoints",
    "lsp/test_render",
    "mcp/test_tools.py::test_a_task_from_the_cli",
    "models/test_tools",
    "pipeline/test_filters",
    "pipeline/test_jsonl",
    "pipeline/test_reducer",
    "pipeline/test_render",
    "promises/test_fields",
    "promises/test_stores",
    "promises/test_surface",
    "runtimes/test_drop_ins",
)
"""What `--quick` runs, but for the tests there that are marked `slow`."""
LONGEST = ("vscode/", "runtimes/test_conformance", "cluster/", "models/", "mcp/", "git/test_memory")
"""These go first, so that no worker is left to finish one alone."""


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Only the tier that takes two minutes.")


@pytest.hookimpl(tryfirst=True)  # xdist reads the groups in its own hook
def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[item for item in items if not _is_quick(item)])
        items[:] = filter(_is_quick, items)
    items.sort(key=lambda item: not _is_in(LONGEST, item))
    for item in items:
        if group := _sharing(item):
            item.add_marker(pytest.mark.xdist_group(group))


def _is_quick(item):
    return _is_in(QUICK, item) and not item.get_closest_marker("slow")


def _is_in(places, item):
    return item.nodeid.removeprefix("tests/").startswith(places)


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
