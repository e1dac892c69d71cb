import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.model import Model
from tests.support.sage import Sage
from tests.support.watch import lookout

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A background job ignores SIGINT, and `nohup` SIGHUP. The tests' processes would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

pytest_plugins = ["tests.support.scheduling"]

_findings = []
lookout.watch_calls(_findings.append)


@pytest.fixture(autouse=True)
def findings(tmp_path_factory):
    """Fails a test for what `lookout` saw, here or in a process that the test started."""
    path = tmp_path_factory.getbasetemp() / f"findings-{os.urandom(6).hex()}"
    yield path
    found = {*_findings, *(path.read_text().splitlines() if path.exists() else [])}
    _findings.clear()
    if found:
        pytest.fail("\n".join(sorted(found)), pytrace=False)


@pytest.fixture(autouse=True)
def _never_the_real_store(tmp_path, monkeypatch):
    monkeypatch.setenv("SAGE_HOME", str(tmp_path / "sage"))
    monkeypatch.delenv("SAGE_AGENT_NAME", raising=False)


@pytest.fixture
def sage(tmp_path, findings):
    scratch = Sage(tmp_path)
    scratch.env["PYTHONPATH"] = str(Path(lookout.__file__).parent)
    scratch.env[lookout.VARIABLE] = str(findings)
    yield scratch
    scratch.close()


@pytest.fixture
def model():
    with Model() as scripted:
        yield scripted
