"""A worktree's own `.venv`, layered over that of the checkout that it came from.

Using the checkout's directly would test the checkout's code, through its editable installs, and
let a `pip install` in the worktree change it. The layer has the same packages, finds the
project's code in the worktree, and takes any new installs itself.

Nothing is copied through a link that leaves the `.venv`, since a sandboxed agent may have made it.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

from sage_core.protocol.reads import is_inside
from sage_core.protocol.worktrees import Worktree


def layer(record: Worktree) -> None:
    """Do so at the worktree's root and in its workdir, unless there is a `.venv` already."""
    source, root = Path(record["source"]), Path(record["path"])
    for folder in (root, Path(record["workdir"])):
        old, new = source / folder.relative_to(root) / ".venv", folder / ".venv"
        if _holds(old, old / "pyvenv.cfg") and not os.path.lexists(new):
            (new / "bin").mkdir(parents=True)
            (new / ".gitignore").write_text("*\n")
            shutil.copy(old / "pyvenv.cfg", new)
            for program in old.glob("bin/*"):
                _lend_program(old, program, new / "bin" / program.name)
            for packages in old.glob("lib/*/site-packages"):
                _lend_packages(old, packages, new / packages.relative_to(old), source, root)


def _holds(venv: Path, file: Path) -> bool:
    return file.is_file() and is_inside(file, venv)


def _lend_program(venv: Path, old: Path, new: Path) -> None:
    """Copy a script so that it runs in the new environment, and link to anything else."""
    if old.is_symlink() or not _holds(venv, old) or old.stat().st_size > 1 << 16:
        new.symlink_to(old)
        return
    script = os.fsdecode(old.read_bytes())
    if shebang := re.match(r"#!/.*/bin/python[\d.]*\n", script):
        python = shlex.quote(str(new.with_name("python")))  # a shebang cannot hold a space
        script = f"#!/bin/sh\n'''exec' {python} \"$0\" \"$@\"\n' '''\n{script[shebang.end() :]}"
    new.write_bytes(os.fsencode(script.replace(str(old.parents[1]), str(new.parents[1]))))
    shutil.copymode(old, new)


def _lend_packages(venv: Path, old: Path, new: Path, source: Path, root: Path) -> None:
    new.mkdir(parents=True)
    (new / "!sage.pth").write_bytes(os.fsencode(old))  # named to be read first
    project = re.compile(re.escape(bytes(source)) + rb"(?=[/'\"\r\n]|$)(?!/\.venv/)")
    for file in (*old.glob("*.pth"), *old.glob("_*editable*.py")):
        if _holds(venv, file):
            (new / file.name).write_bytes(project.sub(lambda _: bytes(root), file.read_bytes()))
