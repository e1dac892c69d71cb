"""The server that an agent's own program is given."""

import psutil

from tests.support import wire

LAZY = ("python", "-P", "-m", "sage_mcp.lazy")


def test_it_lists_the_real_tools_and_starts_the_real_server_only_for_a_call(sage):
    sage("create", "w")
    with wire.mcp(sage, command=LAZY) as first:
        tools = first.request("tools/list", {})
        assert psutil.Process(first.process.pid).children(), "it had no answers yet"

    with wire.mcp(sage, command=LAZY) as second:
        assert second.request("tools/list", {}) == tools
        assert not psutil.Process(second.process.pid).children()
        assert second.call("status")["agents"][0]["name"] == "w"
        assert second.request("tools/list", {}) == tools
        second.process.stdin.close()
        assert second.process.wait(60) == 0
