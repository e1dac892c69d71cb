import pytest

from tests.vscode.extension import npm_run


@pytest.mark.timeout(600)
def test_the_type_checker_the_linter_and_the_formatter_accept_it(source):
    npm_run("check", source)
