"""The `sage-mcp` command."""

import argparse
import signal
import sys

from sage_core.api.client import Client
from sage_core.base.errors import SageError, explain
from sage_core.protocol.permissions import LEVELS

_PORT = 7243


def main() -> None:
    options = _parser().parse_args()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # or Ctrl-C would wait for a line on stdin
    try:
        _serve(Client.open("mcp", cap=options.max_permissions, model=True), options.http)
    except (SageError, OSError) as error:
        sys.exit(f"sage-mcp: {explain(error)}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sage-mcp",
        description="Let an MCP client spawn, watch and steer sage's agents. It speaks on stdio.",
        epilog="`sage setup CLIENT` registers it with a client.",
    )
    parser.add_argument(
        "--max-permissions",
        choices=LEVELS,
        default="edit",
        help="the most that the client may grant (default: edit)",
    )
    parser.add_argument(
        "--http",
        nargs="?",
        type=int,
        const=_PORT,
        metavar="PORT",
        help=f"serve Streamable HTTP on loopback instead (default port: {_PORT}); "
        "the bearer token is $SAGE_MCP_TOKEN, or else a new one is printed",
    )
    return parser


def _serve(client: Client, port: int | None) -> None:
    import anyio
    from mcp.server.stdio import stdio_server

    from sage_mcp.server import build

    client.prepare_to_serve()
    server = build(client)

    async def over_stdio() -> None:
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    if port is None:
        if sys.stdin.isatty():
            print("sage-mcp is waiting for an MCP client on stdin; see --help", file=sys.stderr)
        anyio.run(over_stdio)
    else:
        from sage_mcp import http

        http.serve(server, port, client.config().limits.message_bytes)
