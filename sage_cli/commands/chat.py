"""The pipeline"""

from sage_cli.command import Invocation, command


@command()
def chat(cli: Invocation) -> None:
    """Chat with a model, here and with no agent; the same as `ll-agent`.

    sage chat --runtime local
    """
    from sage_cli.filters import agent

    agent.main(cli.argv)
