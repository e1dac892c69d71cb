"""Quota"""

from sage_cli import show
from sage_cli.command import Invocation, command
from sage_core.history import render
from sage_core.protocol.quota import share


@command(verb="quota")
def quota(cli: Invocation) -> None:
    """Show how much of each vendor's allowance is used, and when it resets.

    sage quota
    sage quota --release claude-code
    """
    answer = cli.call_verb()
    if cli.printed_json(answer):
        return
    if not (vendors := answer["vendors"]):
        show.note("no vendor has reported its quota; on a subscription, one does in its first turn")
        return
    rows = []
    for vendor in vendors:
        used = [(share(each), render.clock(each["resets_at"])) for each in vendor["windows"]]
        reported = render.clock(vendor["reported_at"])
        rows += [(vendor["runtime"], *each, reported) for each in used or [("unknown", "")]]
    show.table(("RUNTIME", "USED", "RESETS", "REPORTED"), rows)
    for vendor in vendors:
        if vendor["held"]:
            show.hold(vendor["held"])
        elif vendor["warning"]:
            show.note(vendor["warning"])
