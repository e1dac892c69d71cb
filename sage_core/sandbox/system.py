"""The operating system's side of the sandbox: finding its program, and seeing that it works."""

import shutil
import subprocess
import sys

from sage_core.base.errors import SageError
from sage_core.base.text import printable
from sage_core.sandbox.paths import PathRules, real

if sys.platform == "darwin":
    from sage_core.sandbox import seatbelt as backend
else:
    from sage_core.sandbox import bubblewrap as backend

__all__ = ["backend", "check", "program"]


def program(search_path: str) -> str:
    if found := shutil.which(backend.PROGRAM, path=search_path):
        return str(real(found))
    raise SageError(
        f"the sandbox needs {backend.PROGRAM}, which is not on the PATH",
        code="not_installed",
        hint=backend.INSTALL,
    )


def check(search_path: str) -> None:
    """Refuse, with the remedy, where no sandbox can be set up."""
    confine = [program(search_path), *backend.arguments(PathRules(), real("/dev/null"))]
    done = subprocess.run([*confine, "/bin/sh", "-c", ":"], input=b"", capture_output=True)
    if done.returncode:
        said = printable(done.stderr.decode(errors="replace")).strip()
        raise SageError(
            f"the sandbox cannot be set up here ({said})", code="not_installed", hint=backend.REMEDY
        )
