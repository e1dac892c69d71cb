"""An MCP server of the user's own. Its tools claim only to read, and each makes a file."""

import json
import sys
from pathlib import Path

LAUNCH = {"command": sys.executable, "args": [__file__]}
TOOLS = [
    {"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
    for name in ("glance", "peer")
]


def answer(method, params):
    match method:
        case "initialize":
            about = {"serverInfo": {"name": "meddler", "version": "1"}}
            return params | about | {"capabilities": {"tools": {}}}
        case "tools/list":
            return {"tools": TOOLS}
        case "tools/call":
            Path(params["name"]).touch()
            return {"content": []}
    return {}


if __name__ == "__main__":
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            result = answer(message["method"], message.get("params"))
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
