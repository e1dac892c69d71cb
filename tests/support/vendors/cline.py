"""Cline, with a provider saved as `cline auth` saves one."""

import json
import shutil
from pathlib import Path

from tests.support import tools
from tests.support.model import Call

FLAGS = ["--runtime", "cline", "--model", "claude-sonnet-5-5"]


def connect(sage, model):
    sage.link(tools.npm("cline@3.0.76") / "cline")
    sage.link(tools.system("node"))
    sage.env |= {"CLINE_NO_AUTO_UPDATE": "1", "CLINE_TELEMETRY_DISABLED": "1"}
    name = "anthropic"
    chosen = {"provider": name, "apiKey": "dummy", "model": "mine", "baseUrl": f"{model.url}/v1"}
    entry = {"settings": chosen, "updatedAt": "2026-01-01T00:00:00.000Z", "tokenSource": "manual"}
    save(sage, "providers", {"version": 1, "lastUsedProvider": name, "providers": {name: entry}})
    save(sage, "global-settings", {"telemetryOptOut": True, "autoUpdateEnabled": False})


def save(sage, name, value):
    path = Path(sage.env["HOME"], ".cline", "data", "settings", f"{name}.json")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
    return path


def write(path, text):
    return Call("editor", {"path": str(path), "new_text": text})


def run(command):
    return Call("run_commands", {"commands": [command]})


def mcp(tool, arguments):
    return Call(f"sage__{tool}", arguments)


def forget(sage):
    for folder in ("sessions", "db"):
        shutil.rmtree(Path(sage.env["HOME"], ".cline", "data", folder))
