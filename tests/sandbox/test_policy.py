"""The parts of the policy that need no sandbox to try."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sage_core.base.errors import SageError
from sage_core.protocol import hosts
from sage_core.protocol.permissions import Rights
from sage_core.sandbox import seatbelt, variables
from sage_core.sandbox.paths import PathRules
from sage_core.store import config

PATHS = st.lists(st.sampled_from(["a", "b", "a-b"]), min_size=1, max_size=4).map(
    lambda parts: Path("/", *parts)
)


@given(st.dictionaries(PATHS, st.sampled_from(["write", "read", "hide", "private"])), PATHS)
def test_laying_the_rules_over_each_other_in_order_gives_the_policy(table, path):
    rules = PathRules()
    for place, access in table.items():
        rules.set(place, access)
    covering = [rule.access for place, rule in rules.ordered() if path.is_relative_to(place)]
    assert covering[-1] == rules.access(path)


@given(st.text(max_size=30) | st.text("ab.:[]@/*09 \n", max_size=12))
def test_a_hosts_rule_covers_that_host_and_no_other(text):
    if (host := hosts.parse(f"https://{text}")) and "*" not in host.name:
        rule = hosts.parse(host.rule)
        assert rule.covers(host)
        assert not rule.covers(host._replace(name=f"x{host.name}"))


@pytest.mark.parametrize(
    ("listed", "wanted", "covered"),
    [
        ("example.com", "EXAMPLE.com.:443", True),
        ("example.com", "example.com:22", False),
        ("example.com", "api.example.com:443", False),
        ("*.example.com", "api.example.com:443", True),
        ("*.example.com", "badexample.com:443", False),
        ("https://example.com/v1", "example.com:80", False),
        ("example.com", "http://example.com@other.example/", False),
    ],
)
def test_what_a_listed_host_covers(listed, wanted, covered):
    assert hosts.parse(listed).covers(hosts.parse(wanted)) == covered


def test_secrets_are_told_from_settings():
    secret = "GH_TOKEN AWS_SECRET_ACCESS_KEY PGPASSWORD MYSQL_PWD SSH_AUTH_SOCK SENTRY_DSN apikey"
    plain = (
        "PATH PWD GIT_AUTHOR_NAME TOKENIZERS_PARALLELISM KEYBOARD GIT_CONFIG_KEY_0 OPENAI_API_KEY"
    )
    env = dict.fromkeys(f"{secret} {plain}".split(), "x")
    assert list(variables.without_secrets(env, ["OPENAI_*"])) == plain.split()


def test_the_level_is_worth_only_edit_outside_a_sandbox():
    cap, inside = Rights("sandbox"), Rights("sandbox", sandboxed=True)
    assert inside.may_run("make")
    assert not cap.may_run("make")
    assert cap.includes(Rights("sandbox", ["make"], sandboxed=True))
    assert not cap.includes(Rights("edit", ["make"]))
    assert not inside.includes(inside._replace(allow=["host:example.com"]))
    assert inside.decide("host", "example.com", [], Path()) is None


def test_the_profile_for_macos_has_the_deepest_rule_last_and_no_path_in_its_text():
    rules = PathRules()
    rules.set(Path('/a") (allow default) ("/.git'), "read")
    rules.set(Path('/a") (allow default) ("'), "write")
    _, profile, *parameters, _ = seatbelt.arguments(rules, Path())
    assert "allow default" not in profile
    assert profile.count("(") == profile.count(")")
    assert parameters[-1].endswith("/.git")
    assert profile.index('network-outbound (subpath (param "P1"') < profile.index(
        '(deny file-write* (subpath (param "P2"'
    )


@pytest.mark.parametrize("line", ['write = ["cache"]', 'hosts = ["a b"]', "hide = 1", "host = []"])
def test_a_mistake_in_the_settings_is_named_with_its_line(tmp_path, line):
    (path := tmp_path / "config.toml").write_bytes(f"\ufeff[sandbox]\r\n{line}\r\n".encode())
    with pytest.raises(SageError, match="line 2"):
        config.load(path)
