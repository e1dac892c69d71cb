"""A real scheduler and real workers on loopback. Each has a home and folders of its own."""

import json
import subprocess
from itertools import count

from tests.support import conformance, puppet
from tests.support.sage import Sage, until

WITHOUT_SAGE = "import sys\nsys.modules['sage_core'] = None\n"


class Machine(Sage):
    """A scratch home with one long-lived process, whose stderr is kept in a file."""

    def launch(self, *args, **options):
        with open(self.root / "stderr", "a") as log:
            self.process = self.popen(*args, stdin=subprocess.DEVNULL, stderr=log, **options)

    @property
    def complaints(self):
        return (self.root / "stderr").read_text()

    def join(self, address, *flags):
        self.launch("worker", address, "--json", *flags)
        return self

    def joined(self):
        line = self.process.stdout.readline()
        assert line, self.complaints
        return json.loads(line)

    def copy_of(self, agent):
        """The folder in which this worker runs an agent's turns, if it has run any."""
        return max(self.home.glob(f"cluster/agents/{agent}-*/files"), key=_age, default=None)


def _age(files):
    return (files.parent / "log").stat().st_mtime


class Lab:
    def __init__(self, root, *flags):
        self._folders = (root / f"machine{number}" for number in count())
        self.machines = []
        self.head = head = self.machine()
        (head.root / "preload.py").write_text(WITHOUT_SAGE)
        loopback = ["--host", "127.0.0.1", "--port", 0, "--dashboard-address", "127.0.0.1:0"]
        files = ["--scheduler-file", head.root / "at.json", "--preload", head.root / "preload.py"]
        head.launch("scheduler", "--no-dashboard", *loopback, *files, *flags, program="dask")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for machine in self.machines:
            machine.close()

    @property
    def address(self):
        def written():
            assert self.head.process.poll() is None, self.head.complaints
            return (file := self.head.root / "at.json").exists() and file.read_text().endswith("}")

        until(written)
        return json.loads((self.head.root / "at.json").read_text())["address"]

    def machine(self):
        self.machines.append(machine := Machine(next(self._folders)))
        puppet.install(machine)
        return machine

    def workers(self, number, *flags, prepare=lambda machine: None):
        machines = [self.machine() for _ in range(number)]
        for machine in machines:
            prepare(machine)
            machine.join(self.address, *flags)
        for machine in machines:
            machine.joined()
        return machines


def sleepers(*machines):
    """The `sleep 987`s that turns have started on these machines."""
    return [each for machine in machines for each in conformance.sleepers(machine)]
