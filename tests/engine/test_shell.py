"""Which command lines run unasked, checked against bash itself."""

import os
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sage_core.protocol import shell
from sage_core.protocol.permissions import Rights

RIGHTS = Rights("edit", ["pytest", "git commit", "make *", "npm test:*"])


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    root = tmp_path_factory.mktemp("shell")
    for name in ("secret", "w/.git/HEAD", "w/src/a.py", "w/planted/HEAD", "w/odd/--pre=x"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    (root / "w/planted/.git").mkdir()  # as a sandbox leaves it
    (root / "w/link").symlink_to(root / "secret")
    return root / "w"


@pytest.mark.parametrize(
    "command",
    [
        *("pytest -k 'a or b' 2>&1", "git  commit && pytest >/dev/null", "pytest 'a;b'\npytest"),
        *('git commit -m "Fix #12"', "pytest 2>&1|tail -3", "pytest 2>/dev/null; pytest"),
        *("cd src && pytest", "make all", "make", "npm test -- -u", "pytest $X # all of it"),
        *("pytest \\\n  -q", 'git commit -m "One\n\nTwo (é)"', "pytest tests/a.py::t[1]"),
    ],
)
def test_rules_cover(command, work):
    assert RIGHTS.may_run(command, work)
    assert not RIGHTS._replace(level="read-only").may_run(command, work)


@pytest.mark.parametrize(
    "command",
    [
        *("grep 'end$' f", 'grep "|" f', 'grep "end$" f', "git status --short", "git diff"),
        *("git log --oneline -5 main..HEAD", "git --no-pager show HEAD~1:src/a.py", "git branch"),
        *("git -C src diff --stat", "find . -name '*.py'", "ls src/*.py", "rg a 2>/dev/null"),
        *("ls; echo ---; cat a", "sed -n 1,80p a", "rg -n '/api/users' src", "cd src && ls -la"),
        'rg -n "a b" src | sort | uniq -c | head -n 5',
    ],
)
def test_what_only_reads_is_free_at_every_level(command, work):
    assert Rights("read-only").decide("command", command, [], work)


@pytest.mark.parametrize(
    "command",
    [
        *("", "pytest2", "git", "git push", "X=1 pytest", "pytest; rm x", "pytest | sh", "npm"),
        *("pytest & rm x", "pytest\nrm x", "pytest $(rm x)", 'pytest "`rm x`"', "pytest > x"),
        *("pytest <(rm x)", "(pytest)", "pytest 'open", "pytest # '\nrm x # '", "cd .. && pytest"),
        *("cat ../secret", "cat link", "cat l*", "cat ~/x", "cat $HOME/x", "cat {..,a}/secret"),
        *("cat .*/secret", "grep -flink a", "grep --file=/x a", "grep -e a /x", "grep -- -a /x"),
        *("grep -R a", "rg --files /", "cd && ls", "cd - && ls", "cd / ; ls", "./ls", "ls > a"),
        *('rg --p""re ./x a', "cd odd && rg a *", "sort -uo a b", "sort --out=a b", "uniq a b"),
        *("find . -delete", r"find . -exec rm {} \;", "sed -n 1p -i a", "sed -n '1e x' a"),
        *("git diff --output=a", "git -c core.pager=x log", "git grep -Ox a", "git branch new"),
        *("grep --filter=*:sh a", "grep ---settings a", "find . -rm"),
        *("git -C .. status", "cd planted && git status", "git -C planted log", "ls >/dev/null /"),
    ],
)
def test_all_else_asks(command, work):
    assert RIGHTS.decide("command", command, [], work) is None


def test_a_starred_rule_is_handed_on_as_its_prefix():
    assert RIGHTS.includes(Rights("edit", ["pytest:*", "make all *"]))
    assert not RIGHTS.includes(Rights("edit", ["npm *"]))


PIECES = [
    *("ok", "ok ", " ", " ", "bad", ";", "&", "|", "\n", "'", '"', "\\", "#", "$", "(", ")", "`"),
    *(">", "<", "2>&1", ">/dev/null", "{", "}", ",", "[", "]", "=", "!", "\r", "\t", "\\\n", "é"),
    *("'a b'", '"a b"', "$(bad)", "`bad`", "; ok ", "\xa0", "1", "-", "~"),
]
RECORDERS = """
exec 3>&1
ok() { printf '%s\\0' "$#" "$@" >&3; }
command_not_found_handle() { echo ran >&3; }
"""


@settings(max_examples=1500, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map(lambda pieces: "ok " + "".join(pieces)))
@example("ok $'\\'' ; bad #'")
@example("ok \\ #; bad")
@example("ok a\\\n#; bad")
@example("ok \r#; bad")
@example("ok\n\\\nbad")
def test_what_is_allowed_runs_nothing_else_in_bash_and_has_the_words_that_were_judged(work, line):
    if not Rights("edit", ["ok"]).may_run(line):
        return
    empty = work.parent / "empty"
    empty.mkdir(exist_ok=True)
    argv = ["/bin/bash", "-c", RECORDERS + line]
    ran = subprocess.run(argv, cwd=empty, env={"PATH": "/none"}, capture_output=True)
    assert b"ran" not in ran.stdout
    assert not os.listdir(empty)
    (_, *words), *others = shell.commands(line)
    if ran.stdout and not others and all(word.kind == "literal" for word in words):
        assert ran.stdout.decode().split("\0")[1:-1] == [word.text for word in words]
