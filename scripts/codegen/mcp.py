"""What `sage_mcp.lazy` tells an agent's program before the real server has started."""

import json
import tomllib
from pathlib import Path

from sage_mcp import tools, wording

_CAPABILITIES = {
    "prompts": {"listChanged": False},
    "resources": {"listChanged": False, "subscribe": False},
    "tools": {"listChanged": False},
}


def opening() -> str:
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    answers = {
        "server": {"name": "sage", "version": project["project"]["version"]},
        "greeting": {
            "capabilities": _CAPABILITIES,
            "instructions": wording.INSTRUCTIONS.format(ceiling=wording.OWN_LEVEL),
        },
        "lists": {
            "tools/list": {"tools": tools.listing()},
            "prompts/list": {"prompts": [wording.DELEGATE_PROMPT]},
            "resources/templates/list": {"resourceTemplates": wording.TEMPLATES},
            "resources/list": {"resources": []},  # a list of other agents is not worth the wait
        },
    }
    return json.dumps(answers, indent=1) + "\n"
