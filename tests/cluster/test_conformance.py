"""The scenarios that every runtime passes at home, through a scheduler and two workers."""

import shlex
import sys
from copy import copy
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import conformance, vendors
from tests.support.model import Reply

VENDOR = "claude-code"
BASH = SimpleNamespace(
    FLAGS=[],
    write=lambda path, text: Reply(f"```printf %s {shlex.quote(text)} > {path}```"),
    run=lambda command: Reply(f"```{command}```"),
)


class Remote(conformance.Subject):
    """Its processes and its vendor's conversations are on workers, and its paths are theirs."""

    def __init__(self, workers, sage, model, vendor, *others):
        def forget(_):
            for worker in workers:
                if worker.copy_of(self.name):
                    vendor.forget(worker)

        def write(path, text):
            return vendor.write(path.relative_to(self.workdir), text)

        there = SimpleNamespace(**vars(vendor) | {"write": write, "forget": forget})
        super().__init__(copy(sage), model, there, *others)
        self.sage.processes = lambda: [each for worker in workers for each in worker.processes()]


class RemoteBash(Remote):
    def create(self, level):
        super().create(level)
        argv = [sys.executable, str(Path(__file__).with_name("handler.py")), self.model.url]
        handler = f"handle_message() {{ {shlex.join(argv)}; }}"
        (self.sage.folder(self.name) / "handler.sh").write_text(handler)


@pytest.fixture(params=["bash", VENDOR])
def subject(request, sage, model, pair, hire, remote):
    if request.param == "bash":
        claims = dict.fromkeys(conformance.table()[VENDOR], "no") | {"levels": "edit, full"}
        return RemoteBash(pair, sage, model, BASH, claims, *remote)
    workers = hire(2, "-r", VENDOR, prepare=lambda worker: vendors.connect(VENDOR, worker, model))
    return Remote(workers, sage, model, vendors.load(VENDOR), conformance.table()[VENDOR], *remote)


@pytest.mark.parametrize("scenario", conformance.SCENARIOS)
def test_it(subject, scenario):
    scenario(subject)
