import psutil
import pytest

from tests.support import puppet as puppets
from tests.support.sage import until


class Stage:
    """Agents that all work in the project folder, and wait there at gates until let through."""

    def __init__(self, sage):
        self.sage = sage
        puppets.install(sage)

    def puppet(self, name, *flags, runtime="puppet"):
        return self.sage("create", name, "-r", runtime, "--workdir", ".", *flags)

    def bash(self, name, body, *flags):
        gate = 'gate() { touch "at-$1"; until [ -e "$1" ]; do sleep 0.02; done; }'
        return self.sage.bash(name, f"{gate}\n{body}", "--workdir", ".", *flags)

    def reached(self, gate):
        until((self.sage.cwd / f"at-{gate}").exists)

    def open(self, gate):
        (self.sage.cwd / gate).touch()

    def runner(self, agent):
        return psutil.Process(int(until((self.sage.folder(agent) / "run/runner").read_text)))

    def sleepers(self):
        """The `sleep 600`s that handlers have left running."""
        found = []
        for process in psutil.process_iter(["cmdline", "cwd"]):
            if process.info["cmdline"] == ["sleep", "600"] and process.info["cwd"] == str(
                self.sage.cwd
            ):
                found.append(process)
        return found


@pytest.fixture
def stage(sage):
    stage = Stage(sage)
    yield stage
    for process in stage.sleepers():
        process.kill()
