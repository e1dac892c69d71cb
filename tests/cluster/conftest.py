import pytest

from tests.cluster.lab import Lab
from tests.git.checkout import Checkout
from tests.support import puppet


@pytest.fixture(scope="package")
def lab(tmp_path_factory):
    """One scheduler for all. A test keeps its own workers apart by the runtime that they offer."""
    with Lab(tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture(scope="package")
def pair(lab):
    return lab.workers(2, "--slots", 1, "-r", "bash", "-r", "puppet")


@pytest.fixture
def hire(lab):
    """Like `lab.workers`, for workers that leave with the test."""
    before = len(lab.machines)
    yield lab.workers
    for machine in lab.machines[before:]:
        machine.close()


@pytest.fixture
def repo(sage):
    return Checkout.new(sage.cwd)


@pytest.fixture
def remote(sage, lab, pair, repo):
    """The flags of an agent that works on the project, on the cluster."""
    puppet.install(sage)
    return "--cluster", lab.address, "--workdir", "."
