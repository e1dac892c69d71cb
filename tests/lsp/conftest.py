from contextlib import ExitStack

import pytest

from tests.support import actor, lsp_client, tools


@pytest.fixture
def window(sage, capfd):
    """Open a window. When the test ends, no server may have logged a traceback."""
    actor.install(sage)
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(
            lsp_client.editor(sage, *args, **options)
        )
    assert "Traceback" not in capfd.readouterr().err


@pytest.fixture
def editor(window):
    return window()


@pytest.fixture
def plugin(window):
    return window(options=lsp_client.PLUGIN)


@pytest.fixture
def repository(sage):
    def init(folder=sage.cwd):
        tools.run("git", "init", "-q", folder, env=sage.env)
        return folder

    return init
