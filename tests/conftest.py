import signal

import pytest
from hypothesis import HealthCheck, settings

from tests.support.model import Model
from tests.support.sage import Sage

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A shell starts a background job with SIGINT ignored, which the tests' processes would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

SLOW = ("vscode/", "runtimes/test_conformance", "mcp/", "models/", "crash/", "git/test_memory")


def pytest_collection_modifyitems(items):
    """Slow files go first, so that no worker is left to finish one alone."""
    items.sort(key=lambda item: not item.nodeid.removeprefix("tests/").startswith(SLOW))


@pytest.fixture(autouse=True)
def _never_the_real_store(tmp_path, monkeypatch):
    monkeypatch.setenv("SAGE_HOME", str(tmp_path / "sage"))
    monkeypatch.delenv("SAGE_AGENT_NAME", raising=False)


@pytest.fixture
def sage(tmp_path):
    scratch = Sage(tmp_path)
    yield scratch
    scratch.close()


@pytest.fixture
def model():
    with Model() as scripted:
        yield scripted
