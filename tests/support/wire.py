"""The least client for each server: for benchmarks, and tests in which the server must die."""

import io
import json
import resource
import subprocess
from contextlib import contextmanager, suppress


class Refused(Exception):
    """The server died, or answered with an error."""


class Client:
    def __init__(self, process, framed):
        self.process = process
        self._framed = framed
        self._id = 0

    def notify(self, method, params, **more):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        header = b"Content-Length: %d\r\n\r\n" % len(body)
        with suppress(BrokenPipeError):
            self.process.stdin.write(header + body if self._framed else body + b"\n")

    def request(self, method, params):
        self._id += 1
        self.notify(method, params, id=self._id)
        while message := self.receive():
            if message.get("id") == self._id and "method" not in message:
                if "error" in message or (message["result"] or {}).get("isError"):
                    break
                return message["result"]
        raise Refused(message)

    def receive(self):
        line = self.process.stdout.readline()
        if line and self._framed:
            size = int(line.split()[1])
            while self.process.stdout.readline().strip():
                pass
            line = self.process.stdout.read(size)
        return json.loads(line) if line else None

    def call(self, verb, **arguments):
        if self._framed:
            return self.request(
                "workspace/executeCommand", {"command": f"sage.{verb}", "arguments": [arguments]}
            )
        return self.request("tools/call", {"name": verb, "arguments": arguments})[
            "structuredContent"
        ]

    def at_once(self, tool, calls):
        """Call an MCP tool many times, as a model's parallel calls do. Any may answer first."""
        for arguments in calls:
            self._id += 1
            self.notify("tools/call", {"name": tool, "arguments": arguments}, id=self._id)
        return [self.receive()["result"]["structuredContent"] for _ in calls]


@contextmanager
def _serving(sage, command, env, hello, ready):
    program, *args = command
    process = sage.popen(
        *args, program=program, env=env, encoding=None, bufsize=0, stderr=subprocess.DEVNULL
    )
    process.stdout = io.BufferedReader(process.stdout)
    with process:
        if hasattr(resource, "prlimit"):
            resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (1024, 1024))
        client = Client(process, framed=program == "sage-lsp")
        with suppress(Refused):
            client.request("initialize", {"capabilities": {}, **hello})
        client.notify(ready, {})
        try:
            yield client
        finally:
            process.kill()


def mcp(sage, env=None, command=("sage-mcp",)):
    hello = {"protocolVersion": "2025-06-18", "clientInfo": {"name": "wire", "version": "1"}}
    return _serving(sage, command, env, hello, "notifications/initialized")


def lsp(sage, env=None):
    return _serving(
        sage, ["sage-lsp"], env, {"processId": None, "rootUri": sage.cwd.as_uri()}, "initialized"
    )
