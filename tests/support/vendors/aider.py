"""aider. Its model has no tools: it edits by writing out a whole file."""

import json
from pathlib import Path

from tests.support import tools
from tests.support.model import Reply

FLAGS = ["--runtime", "aider", "--model", "openai/scripted"]
PRICES = {"input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6}
LIMITS = {"max_input_tokens": 20_000, "litellm_provider": "openai", "mode": "chat"}


def connect(sage, model):
    sage.link(tools.pip("aider-chat==0.86.2") / "aider")
    sage.env |= {
        "OPENAI_API_BASE": f"{model.url}/v1",
        "OPENAI_API_KEY": "dummy",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    # With a fresh list of models at hand, it downloads none.
    known = Path(sage.env["HOME"], ".aider", "caches", "model_prices_and_context_window.json")
    known.parent.mkdir(parents=True)
    known.write_text(json.dumps({"openai/scripted": PRICES | LIMITS}))


def write(path, text):
    return Reply(f"{path}\n```\n{text}```\n")


def forget(sage):
    for chat in sage.home.rglob("chat.md"):
        chat.unlink()
