"""`sage attach --tmux`: a pane for each agent."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from sage_core.base.errors import SageError


def open_panes(store: Path, agents: list[str]) -> None:
    """In a new window if this is tmux already, else in a session that ends when it is left."""
    if not shutil.which("tmux"):
        raise SageError("tmux is not installed; install it, or use `sage attach` without --tmux")
    if not agents:
        raise SageError("there are no agents to show; `sage create NAME` makes one")
    nested = "TMUX" in os.environ
    script = ["set-window-option", "pane-border-status", "top"]
    for number, agent in enumerate(agents):
        attach = [sys.executable, "-P", "-m", "sage_cli", "attach", agent]
        pane = ["env", f"SAGE_HOME={store}", *attach, ";", "select-pane", "-T", agent, ";"]
        if number:
            script += [";", "split-window", *pane, "select-layout", "tiled"]
        else:
            script = ["new-window" if nested else "new-session", "-n", "sage", *pane, *script]
    if not nested:
        script += [";", "set-option", "destroy-unattached", "on"]
    if subprocess.run(["tmux", *script], check=False).returncode:
        raise SageError("tmux could not open the panes; it needs a terminal with room for them")
