"""The parts of the engine that are functions of their input alone."""

import itertools
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sage_core.base import text
from sage_core.base.errors import ResumeLost, SageError, Unavailable
from sage_core.history import output
from sage_core.protocol import events
from sage_core.protocol.permissions import Rights
from sage_core.runner.policy import Facts, next_step
from sage_core.store import config


def test_edits_are_free_only_inside_the_workdir(tmp_path):
    (tmp_path / "out").symlink_to("/")

    def edit(level, *paths):
        return Rights(level).decide("edit", "", paths, tmp_path)

    assert edit("edit", "a/b.py", str(tmp_path / "c")) is True
    for path in ("../x", "out/etc/x", ".git/hooks/x", "a/.Claude/settings.json", "~/x", "a\0"):
        assert edit("edit", "fine", path) is None
    assert [edit(level, "a") for level in ("read-only", "ask", "full")] == [False, None, True]
    assert edit("edit") is None


@given(
    st.lists(
        st.builds(
            events.event,
            st.sampled_from(["token", "thinking", "message_complete", "tool_call", "turn"]),
            text=st.sampled_from(["", "a", "bc", None, 1]),
        )
    )
)
def test_an_output_is_the_same_from_either_end(history):
    forwards = output.Output()
    for event in history:
        forwards.feed(event)
    assert output.from_the_end(reversed(history)) == forwards.text


def test_a_task_finishes_only_when_nothing_is_outstanding():
    failures = [None, SageError(), ResumeLost(), Unavailable()]
    either = [False, True]
    for values in itertools.product(
        failures, either, either, either, either, [None, *either], [0, 1], either
    ):
        facts = Facts(*values)
        step = next_step(facts)
        settled = not (facts.failure or facts.steered or facts.uncollected) and facts.verified
        assert (step == "finish") == bool(settled)
        assert step != "repair" or facts.repairs_left
        assert step != "wait" or (facts.can_wait and not facts.can_fall_back)
        assert step != "afresh" or facts.resumed
        assert step != "fall back" or facts.can_fall_back


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        (
            '# runtmie = 1\n\nruntmie = "x"',
            "line 3: there is no setting 'runtmie' (did you mean 'runtime'?)",
        ),
        (
            "[limits]\ndepth = 2\nchildern = 1",
            "line 3: there is no setting 'childern' (did you mean 'children'?)",
        ),
        ('[limits]\ndepth = "2"', "line 2: depth must be a whole number"),
        ("\n[limit]\ndepth = 2", "line 2: there is no setting 'limit' (did you mean 'limits'?)"),
        ('[presets.a]\nmodel = "m"\n[presets.b]\nmodel = 1', "line 4: model must be text"),
        ("\nruntime = codex", "at line 2"),
    ],
)
def test_a_mistake_in_the_configuration_names_its_line(tmp_path, source, complaint):
    (tmp_path / "config.toml").write_text(source)
    with pytest.raises(SageError) as raised:
        config.load(tmp_path / "config.toml")
    assert complaint in str(raised.value)


TOML = [
    "[limits]",
    "[presets]",
    "[presets.a]",
    "[acp.a]",
    "[[cluster]]",
    "depth",
    "path",
    "a",
    "limits",
    "=",
    "1",
    "-1",
    "nan",
    '"x"',
    "[1]",
    "{}",
    "\n",
]


@given(st.lists(st.sampled_from(TOML), max_size=9).map(" ".join))
def test_any_configuration_loads_or_is_explained(tmp_path_factory, source):
    path = Path(tmp_path_factory.getbasetemp(), "fuzzed.toml")
    path.write_text(source)
    try:
        assert config.load(path).limits.depth in (1, 4)
    except SageError as error:
        assert "line" in str(error) or "end of document" in str(error)  # noqa: PT017


@given(
    st.text().map(lambda tail: "ab" + tail.replace("\r", "").replace("\0", "")),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_text_survives_every_way_of_saving_it(original, encoding, line_end):
    assert text.decode(original.replace("\n", line_end).encode(encoding)) == original


@given(st.text(st.sampled_from("\x1b[]0;m\x07\x9b\r\n\tab\\")))
def test_printable_text_has_no_controls(raw):
    assert all(char.isprintable() or char in "\n\t" for char in text.printable(raw))
