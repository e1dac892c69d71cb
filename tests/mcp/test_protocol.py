"""Streamable HTTP, the TypeScript MCP Inspector and the protocol's conformance suite."""

import json
import socket
import threading

import httpx2
import pytest
import uvicorn
from mcp.client.streamable_http import streamable_http_client

from sage_core.api.caller import Caller
from sage_core.api.client import Client as CoreClient
from sage_core.store.home import Home
from sage_mcp.server import build
from tests.support import tools
from tests.support.mcp_client import connected
from tests.support.sage import BIN

SCENARIOS = """server-initialize ping tools-list resources-list prompts-list
server-sse-multiple-streams dns-rebinding-protection"""
"""The others call tools, resources and prompts that only the suite's own example server has."""


def serve(sage, **env):
    server = sage.popen("--http", "0", program="sage-mcp", env=env)
    return server, server.stderr.readline().split()[-1]


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_over_http_work_is_done_and_no_agent_learns_the_token(sage, mode):
    _, url = serve(sage, SAGE_MCP_TOKEN="sesame")
    sage.bash("a", "env")
    http = httpx2.AsyncClient(
        headers={"Authorization": "Bearer sesame"}, trust_env=False, timeout=99
    )
    with connected(streamable_http_client(url, http_client=http), mode=mode) as mcp:
        task = mcp.finish(mcp("send", agent="a", text="x" * 10_000_000)["id"])
    assert "SAGE_AGENT_NAME=a" in task["output"]
    assert "sesame" not in task["output"]


def test_http_wants_the_token_and_a_local_host_and_origin(sage):
    server, url = serve(sage)
    bearer = server.stderr.readline().strip().removeprefix("Authorization: ")
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
    hello["clientInfo"] = {"name": "by hand", "version": "1"}
    body = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}

    def status(**headers):
        headers["Accept"] = "application/json, text/event-stream"
        return httpx2.post(url, json=body, headers=headers, trust_env=False, timeout=60).status_code

    assert url.startswith("http://127.0.0.1:")
    assert [status(), status(Authorization="Bearer wrong")] == [401, 401]
    assert status(Authorization=bearer, Origin="http://elsewhere.test") == 403
    assert status(Authorization=bearer, Host="elsewhere.test") == 421
    assert status(Authorization=bearer, Origin="http://localhost:3000") == 200
    taken = sage.run("--http", httpx2.URL(url).port, program="sage-mcp", code=1)
    assert "give --http another" in taken.stderr


@pytest.fixture
def npm(sage):
    """The protocol's own programs need Node 22."""
    sage.link(tools.conda("nodejs=22.22.3") / "node")
    return tools.npm


@pytest.fixture
def inspector(sage, npm):
    program = npm("@modelcontextprotocol/inspector@2.12.0") / "mcp-inspector"

    def call(tool, *arguments):
        flags = ["--method", "tools/call", "--tool-name", tool, "--tool-arg", *arguments]
        server = ["--cli", BIN / "sage-mcp", "-e", f"SAGE_HOME={sage.home}"]
        flags += ["--connect-timeout", "100000"]
        return json.loads(sage.run(*server, *flags, program=program).stdout)

    return call


def test_the_inspector_spawns_and_collects(inspector):
    task = inspector("spawn", "runtime=bash", "text=hello")["structuredContent"]["task"]
    reply = inspector("wait", f'tasks=["{task}"]', "timeout=50")["structuredContent"]
    assert reply["tasks"][0]["output"] == "hello"


@pytest.fixture
def conformance(npm):
    return npm("@modelcontextprotocol/conformance@0.1.16") / "conformance"


@pytest.fixture
def unguarded(sage):
    """The server without its token, which the suite has no way to send."""
    app = build(
        CoreClient(Caller(Home.open(sage.home), sage.cwd, model=True))
    ).streamable_http_app()
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        server.should_exit = True
        thread.join()


def test_conformance(sage, conformance, unguarded):
    for scenario in SCENARIOS.split():
        done = sage.run("server", "--url", unguarded, "--scenario", scenario, program=conformance)
        assert " 0 failed" in done.stdout
