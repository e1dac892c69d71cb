"""The official Python client on a real `sage-mcp`, behind calls that block."""

import json
from contextlib import contextmanager
from functools import partial

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters


class Session:
    def __init__(self, portal, client):
        self.portal = portal
        self.client = client

    def __call__(self, tool, /, **arguments):
        """A tool's reply. The client has checked it against the tool's output schema."""
        return self.reply(self.start(tool, **arguments))

    def start(self, tool, /, *, progress=None, **arguments):
        """A call in flight, as a future."""
        call = partial(self.client.call_tool, tool, arguments, progress_callback=progress)
        return self.portal.start_task_soon(call)

    def reply(self, future):
        result = future.result()
        assert not result.is_error, result.content[0].text
        assert json.loads(result.content[0].text) == result.structured_content
        assert len(result.content[0].text.encode()) < 8000
        return result.structured_content

    def refusal(self, tool, /, **arguments):
        result = self.start(tool, **arguments).result()
        assert result.is_error, result.content[0].text
        return result.content[0].text

    def request(self, method, *args, **options):
        return self.portal.call(partial(getattr(self.client, method), *args, **options))

    def finish(self, task):
        return self("wait", tasks=[task], timeout=100)["tasks"][0]


@contextmanager
def connected(server, **options):
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server, **options)) as client,
    ):
        yield Session(portal, client)


def stdio(sage, *flags, env=None):
    command = str(sage.programs / "sage-mcp")
    return StdioServerParameters(
        command=command, args=list(flags), env=sage.env | (env or {}), cwd=sage.cwd
    )
