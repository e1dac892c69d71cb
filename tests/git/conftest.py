import os

import pytest

from tests.git.checkout import Checkout


@pytest.fixture(autouse=True)
def _no_git_settings(tmp_path, monkeypatch):
    """Git has no identity in these tests, and may not guess one."""
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_", "EMAIL"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "no-home"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture
def repo(tmp_path):
    return Checkout.new(tmp_path / "my répo")


@pytest.fixture
def project(sage):
    """The folder where `sage` runs, as a repository."""
    return Checkout.new(sage.cwd)
