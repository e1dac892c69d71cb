"""OpenCode, which stands for any ACP agent: sage knows it only from config.toml."""

import json
import shutil
from pathlib import Path

from tests.support import tools
from tests.support.model import Call

FLAGS = ["--runtime", "opencode", "--model", "local/scripted"]
SCRIPTED = {"cost": {"input": 1, "output": 2}, "limit": {"context": 100_000, "output": 10_000}}
ENTRY = """\
[acp.opencode]
command = ["opencode", "acp"]
env = { OPENCODE_PERMISSION = '{"edit": "ask", "bash": "ask", "webfetch": "ask"}' }
asks = true
"""


def connect(sage, model):
    sage.link(tools.npm("opencode-ai@1.19.5") / "opencode")
    sage.configure(ENTRY)
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{model.url}/v1", "apiKey": "dummy"},
        "models": {"other": {}, "scripted": SCRIPTED},
    }
    settings = {
        "enabled_providers": ["local"],
        "provider": {"local": provider},
        "model": "local/other",
        "share": "disabled",
        "experimental": {"continue_loop_on_deny": True},
    }
    downloads = ("AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "MODELS_FETCH")
    sage.env |= {f"OPENCODE_DISABLE_{each}": "1" for each in downloads}
    sage.env |= {"OPENCODE_CONFIG_CONTENT": json.dumps(settings), "npm_config_offline": "true"}
    model.aside("title generator", "A title")


def write(path, text):
    return Call("write", {"filePath": str(path), "content": text})


def run(command):
    return Call("bash", {"command": command, "description": "A command"})


def mcp(tool, arguments):
    return Call(f"sage_{tool}", arguments)


def forget(sage):
    shutil.rmtree(Path(sage.env["HOME"], ".local", "share", "opencode"))
