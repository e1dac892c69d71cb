"""Editing a commit's message in the editor that git would use."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from sage_core.base.errors import SageError
from sage_core.base.text import decode


def edited(message: str) -> str:
    editor = subprocess.run(["git", "var", "GIT_EDITOR"], capture_output=True, text=True).stdout
    if not editor.strip():
        raise SageError("git knows no editor", hint="set EDITOR, or give the message with -m")
    with TemporaryDirectory(prefix="sage-") as folder:
        path = Path(folder, "COMMIT_EDITMSG")  # the name that editors know
        path.write_text(f"{message}\n", encoding="utf-8")
        failed = subprocess.run(["sh", "-c", f'{editor.strip()} "$1"', "sh", path]).returncode
        saved = decode(path.read_bytes()).replace("\r\n", "\n").strip()
    if failed or not saved:
        cause = "the editor failed" if failed else "the message is empty"
        raise SageError(f"nothing was done, as {cause}", code="cancelled")
    return saved
