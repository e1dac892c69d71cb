"""Claude Code."""

import shutil
from pathlib import Path

from tests.support import tools
from tests.support.model import Call

FLAGS = ["--runtime", "claude-code"]


def connect(sage, model):
    sage.link(tools.npm("@anthropic-ai/claude-code@2.1.358") / "claude")
    sage.env |= {
        "ANTHROPIC_BASE_URL": model.url,
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": "1",
    }


def write(path, text):
    return Call("Write", {"file_path": str(path), "content": text})


def run(command):
    return Call("Bash", {"command": command})


def mcp(tool, arguments):
    return Call(f"mcp__sage__{tool}", arguments)


def forget(sage):
    shutil.rmtree(Path(sage.env["HOME"], ".claude", "projects"))
