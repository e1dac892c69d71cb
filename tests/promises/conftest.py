import shutil

import pytest

from tests.support import tools
from tests.support.tools import UV


@pytest.fixture(scope="package")
def clone(tmp_path_factory):
    """The present files as a repository of their own, so that building leaves ours clean."""
    clone = tmp_path_factory.mktemp("clone")
    for name in tools.run(
        "git", "ls-files", "-co", "--exclude-standard", cwd=tools.ROOT
    ).splitlines():
        if (tools.ROOT / name).is_file():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(tools.ROOT / name, clone / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "all"]):
        tools.run("git", *command, cwd=clone)
    return clone


@pytest.fixture(scope="package")
def wheel(clone, tmp_path_factory):
    """Built from the source archive, as a published one is."""
    dist = tmp_path_factory.mktemp("dist")
    tools.run(*UV, "build", "--out-dir", dist, clone)
    return next(dist.glob("*.whl"))
