"""The rule that `always` saves for a command, and how far a rule reaches."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sage_core.protocol import rules
from sage_core.protocol.permissions import Rights


@pytest.mark.parametrize(
    "command",
    [
        *("rm -rf build", "/bin/rm a", "make && rm a", "A=1 rm a", "git checkout -- a", "git"),
        *("git -C . clean -f", "find . -name a", "xargs ls", "python3.13 -u", "uv run", "sudo ls"),
        *("npm uninstall a", "$TOOL a", "exactly: ls"),
    ],
)
def test_a_command_that_destroys_or_runs_another_is_saved_exactly(command):
    saved = [rules.rule_for(command)]
    assert rules.covers(saved, command)
    assert not rules.covers(saved, f"{command} src")


def test_any_other_takes_further_arguments():
    rule = rules.rule_for("git status && pytest -k 'a b' 2>&1")
    assert rule == ("git status; pytest -k 'a b'")
    assert rules.covers([rule], "pytest -k 'a b' -x")
    assert rules.rule_for("make > log") is None


def test_an_exact_rule_tells_a_quoted_star_from_a_bare_one():
    assert not rules.covers([rules.rule_for("rm '*'")], "rm *")


def test_a_prefix_that_the_first_release_saved_is_still_a_prefix():
    assert rules.covers(["rm -rf build"], "rm -rf build src")


def test_an_exact_rule_cannot_be_handed_on_as_a_prefix():
    exact, prefix = (Rights("edit", [rule]) for rule in ("exactly: rm a", "rm a"))
    assert (exact.includes(prefix), exact.includes(exact), prefix.includes(exact)) == (
        (False, True, True)
    )


@given(st.lists(st.sampled_from(["ls", "rm", " ", "a", ";", "\n", "'", '"', "*", "\\", "2>&1"])))
def test_a_saved_rule_covers_its_own_command(pieces):
    if rule := rules.rule_for(command := "".join(pieces)):
        assert rules.covers([rule], command)
