"""The first release, built from its commit, for tests of what it promised."""

import shutil
import subprocess
import sys

from tests.support import tools
from tests.support.tools import UV

COMMIT = "7a7e791"


def _built():
    """A folder with its `source`, its wheel in `dist`, and a `venv` that has it installed."""

    def install(folder):
        known = subprocess.run(["git", "cat-file", "-e", COMMIT], cwd=tools.ROOT).returncode == 0
        if not known:
            tools.missing(f"the commit {COMMIT}; get it with `git fetch --unshallow`")
        source, archive = folder / "source", folder / "source.tar"
        source.mkdir(parents=True)
        tools.run("git", "archive", "--output", archive, COMMIT, cwd=tools.ROOT)
        tools.run("tar", "-xf", archive, "-C", source)
        tools.run(*UV, "build", "--wheel", "--out-dir", folder / "dist", source)
        tools.run(*UV, "venv", "--python", sys.executable, folder / "venv")
        wheels = (folder / "dist").glob("*.whl")
        tools.run(*UV, "pip", "install", "--compile-bytecode", "--python", folder / "venv", *wheels)

    return tools.installed(f"sage {COMMIT}", install)


def programs():
    return _built() / "venv/bin"


def wheel():
    return next((_built() / "dist").glob("*.whl"))


def install_puppet(sage):
    """The `puppet` runtime as it was written for the release."""
    (sage.home / "runtimes").mkdir(parents=True, exist_ok=True)
    shutil.copy(_built() / "source/tests/support/puppet.py", sage.home / "runtimes")
