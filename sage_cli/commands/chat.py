"""The pipeline"""

from sage_cli.command import Flag, Invocation, command
from sage_cli.filters.flags import MODEL, RIGHTS


@command(
    "", *(Flag((name,), options) for name, options in (MODEL | RIGHTS).items()), has_json=False
)
def chat(cli: Invocation) -> None:
    """Chat with a model, here and with no agent; the same as `ll-agent`.

    sage chat --runtime local
    """
    from sage_cli.filters import agent

    agent.main(cli.argv)
