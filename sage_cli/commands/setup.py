"""The store and your shell"""

from sage_cli import show
from sage_cli.command import Invocation, command, flag
from sage_core.protocol.permissions import LEVELS


@command(
    "client",
    flag(
        "--max-permissions",
        choices=LEVELS,
        metavar="|".join(LEVELS),
        help="The most that the client may grant. The default is edit.",
    ),
)
def setup(cli: Invocation) -> None:
    """Give sage's tools to claude-code, codex, gemini, cline, cursor or vscode.

    sage setup claude-code
    sage setup cursor --max-permissions full
    """
    from sage_cli.setup import mcp_clients

    cli.caller.check_person("setup")
    client, cap = cli.options.client, cli.options.max_permissions
    report = mcp_clients.register(cli.client, client, cap)
    if cli.printed_json(report):
        return
    if report["changed"]:
        show.note(f"sage is registered in {report['file']}; restart {client} to get its tools")
    else:
        show.note(f"sage is already registered in {report['file']}")
