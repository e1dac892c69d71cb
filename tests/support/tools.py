"""Pinned copies of outside programs, installed on first use in the user's cache.

Each function returns the folder that holds the programs. Call it from a fixture.
"""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
TOOLS = Path(os.environ.get("SAGE_TEST_TOOLS") or _CACHE / "sage-tests")
"""Outside the clone, so that every clone shares them and no agent finds them in a project."""
MACHINE_ENV = dict(os.environ)
"""The environment from before any test scrubbed it. Installers need its network settings."""
UV = [sys.executable, "-m", "uv", "--quiet"]


def missing(what):
    """A tool that cannot be had fails in CI, and skips on a contributor's machine."""
    if MACHINE_ENV.get("CI"):
        pytest.fail(f"CI needs {what}")
    pytest.skip(f"needs {what}")


def system(program):
    return shutil.which(program, path=MACHINE_ENV["PATH"]) or missing(program)


def installed(name, install):
    TOOLS.mkdir(parents=True, exist_ok=True)
    return made_once(TOOLS / re.sub(r"[^\w.]+", "-", name).strip("-"), install)


def made_once(folder, make):
    """Run `make(folder)` once, however many test processes ask at the same time."""
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            make(folder)
            (folder / ".complete").touch()
    return folder


def run(*argv, **options):
    options.setdefault("env", MACHINE_ENV)
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{argv} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
    return done.stdout


def npm(*pins):
    def install(folder):
        flags = ["--no-audit", "--no-fund", "--no-package-lock"]
        run(system("npm"), "install", "--prefix", folder, *flags, *pins)

    return installed(" ".join(pins), install) / "node_modules" / ".bin"


def conda(*pins):
    def install(folder):
        channel = ["--override-channels", "-c", "conda-forge"]
        run(system("micromamba"), "create", "-y", "-q", "-p", folder, *channel, *pins)

    return installed(" ".join(pins), install) / "bin"


def debian(*pins):
    """Unpacked and not installed, so the libraries that they need must be on the machine."""

    def install(folder):
        (lists := folder / "lists").mkdir(parents=True)  # a new machine has none
        apt = [system("apt-get"), "-o", f"Dir::State::Lists={lists}", "-o", f"Dir::Cache={lists}"]
        run(*apt, "update")
        run(*apt, "download", *pins, cwd=folder)
        for package in folder.glob("*.deb"):
            run(system("dpkg-deb"), "--extract", package, folder)

    return installed(" ".join(pins), install) / "usr" / "bin"


def pip(*pins):
    def install(folder):
        run(*UV, "venv", "--python", sys.executable, folder)
        run(*UV, "pip", "install", "--compile-bytecode", "--python", folder, *pins)

    return installed(" ".join(pins), install) / "bin"
