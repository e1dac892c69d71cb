"""Gemini CLI."""

import json
import shutil
from pathlib import Path

from tests.support import tools
from tests.support.model import Call

FLAGS = ["--runtime", "gemini", "--model", "gemini-2.5-flash"]
SETTINGS = {
    "general": {"enableAutoUpdate": False, "maxAttempts": 1},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
}


def connect(sage, model):
    sage.link(tools.npm("@google/gemini-cli@0.72.0") / "gemini")
    sage.link(tools.system("node"))
    sage.env |= {"GOOGLE_GEMINI_BASE_URL": model.url, "GEMINI_API_KEY": "dummy"}
    configure(sage)


def configure(sage, **more):
    settings = Path(sage.env["HOME"], ".gemini", "settings.json")
    settings.parent.mkdir(exist_ok=True)
    settings.write_text(json.dumps(SETTINGS | more))
    return settings


def write(path, text):
    return Call("write_file", {"file_path": str(path), "content": text})


def run(command):
    return Call("run_shell_command", {"command": command})


def mcp(tool, arguments):
    return Call(f"mcp_sage_{tool}", arguments)


def todo(text):
    return Call("write_todos", {"todos": [{"description": text, "status": "in_progress"}]})


def forget(sage):
    shutil.rmtree(Path(sage.env["HOME"], ".gemini", "tmp"))
