"""`sage-mcp` as an agent's own program starts it: at once, and for real only when it is used.

The MCP library takes a second to import, and a vendor's program waits for the tool list before
its first turn. So the opening requests get the answers that the real server gave last time. The
first request of any other kind starts that server, which is then told all that it has missed.
"""

import json
import os
import sys
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO

import sage_core
from sage_core.base import files
from sage_core.base.json import Json

_OPENING = ("server/discover", "initialize")
_LISTS = ("tools/list", "prompts/list", "resources/templates/list")


class Answers:
    """What the real server said to requests whose answers depend only on sage's source."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._opening: object = None
        """How the client introduced itself, which decides the form of every later answer."""
        sources = (Path(__file__).parent, Path(sage_core.__path__[0], "api/verbs"))
        self._release = max(each.stat().st_mtime for at in sources for each in at.glob("*.py"))

    def key(self, request: Json) -> str | None:
        """None for a request that only the real server can answer."""
        method, params = request.get("method"), request.get("params")
        if method in _OPENING:
            self._opening = params
        if method in _OPENING or method in _LISTS:
            return json.dumps([method, params, self._opening])
        return None

    def get(self, key: str) -> Json | None:
        kept = files.read_cache(self._file(key))
        return kept["result"] if kept.get("of") == [key, self._release] else None

    def keep(self, key: str, result: Json) -> None:
        with suppress(OSError):
            self._folder.mkdir(exist_ok=True)
            files.write_json(self._file(key), {"of": [key, self._release], "result": result})

    def _file(self, key: str) -> Path:
        return self._folder / f"{zlib.crc32(key.encode()):08x}.json"


def main() -> None:
    answers = Answers(Path(os.environ["SAGE_HOME"], "run/mcp"))
    missed: list[bytes] = []
    for line in sys.stdin.buffer:
        request = _parsed(line)
        if request.get("method") == "notifications/initialized":
            missed.append(line)
            continue
        if "id" not in request or (result := _known(request, answers)) is None:
            os._exit(_hand_over(missed, line, answers))  # a thread may still be reading stdin
        missed.append(line)
        response = {"jsonrpc": "2.0", "id": request["id"], "result": result}
        _write(sys.stdout.buffer, json.dumps(response).encode() + b"\n")


def _known(request: Json, answers: Answers) -> Json | None:
    if request.get("method") == "resources/list":  # a list of other agents is not worth the wait
        return {"resources": []}
    key = answers.key(request)
    return answers.get(key) if key else None


def _hand_over(missed: list[bytes], first: bytes, answers: Answers) -> int:
    """Start the real server, and carry lines to and from it until it ends."""
    import itertools
    import subprocess
    import threading

    argv = [sys.executable, "-P", "-m", "sage_mcp"]
    server = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    to_server, from_server = server.stdin, server.stdout
    assert to_server is not None
    assert from_server is not None
    awaited: dict[str, str] = {}

    def carry_requests() -> None:
        with suppress(BrokenPipeError), to_server:
            for line in itertools.chain([first], sys.stdin.buffer):
                request = _parsed(line)
                if key := answers.key(request):
                    awaited[repr(request.get("id"))] = key
                _write(to_server, line)

    with suppress(BrokenPipeError):
        for line in missed:
            _write(to_server, line)
            if "id" in _parsed(line):
                from_server.readline()
        threading.Thread(target=carry_requests, daemon=True).start()
        for line in from_server:
            response = _parsed(line) if awaited else {}
            if "result" in response and (key := awaited.pop(repr(response.get("id")), None)):
                answers.keep(key, response["result"])
            _write(sys.stdout.buffer, line)
    return server.wait()


def _parsed(line: bytes) -> Json:
    """Empty for a line that is no message, which is the real server's to refuse."""
    with suppress(ValueError, RecursionError):
        if isinstance(message := json.loads(line), dict):
            return message
    return {}


def _write(stream: IO[bytes], line: bytes) -> None:
    stream.write(line)
    stream.flush()


if __name__ == "__main__":
    main()
