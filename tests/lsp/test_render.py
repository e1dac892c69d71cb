"""What panels are drawn from: pieces, Markdown and attachments."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sage_core.api import attachments
from sage_core.base.text import printable
from sage_core.history import render
from sage_core.protocol import content, events
from sage_core.store.settings import Settings

DONE = events.event("task", id="t-1", status="done")
LINES = st.lists(st.sampled_from(["a", "```", "```py", "````", "~~~", "``` a ```", "  ```"]))


def markdown(*batches):
    renderer = render.Markdown("/work")
    return "".join(map(renderer.feed, batches))


def test_a_conversation_as_markdown():
    assert markdown(
        [
            events.message(f"Fix it\nPlease{content.ATTACHMENTS_HEADING}a.py:1"),
            events.thinking("Hm.\nYes."),
            events.token("Look"),
            events.token("ing.\x1b[2J"),
            events.message_complete(),
            events.tool_call("1", "Bash", {"command": "cat `x` /work/a.py /b/work/c"}),
            events.message_complete(),
            events.tool_result("1", "Bash", "no /work/a.py\nhere", failed=True),
            events.token("One."),
            events.message_complete(),
            events.token("Two."),
            events.event("unknown"),
            events.event("task", id="t-1", status="failed", error="no luck"),
        ]
    ) == (
        "## Fix it\n\n> Please\n\n> a.py:1\n\n> Hm.\n> Yes.\n\nLooking.\n\n"
        "- **Run** `` cat `x` a.py /b/work/c ``\n  ✗ `no a.py here`\n\n"
        "One.\n\nTwo.\n\n✗ failed: no luck\n"
    )


@pytest.mark.parametrize(
    ("said", "closing"),
    [
        ("```py\nx = ", "\n```\n"),
        ("```py\nx\n```", "\n"),
        ("````\n```\n", "````\n"),
        ("- a\n  ```\n  x", "\n  ```\n"),
        ("``` inline ```", "\n"),
        ("```\n```py\n", "```\n"),
    ],
)
def test_a_code_block_left_open_does_not_swallow_the_rest(said, closing):
    assert markdown([events.token(said), DONE]) == f"{said}{closing}\n✓ done\n"


def test_a_code_block_goes_on_after_a_steer():
    steer = events.event("steer", text="Faster")
    assert markdown(
        [events.token("```py\na\n"), steer, steer, events.token("b\n```\nc"), DONE]
    ) == ("```py\na\n```\n\n### » Faster\n\n### » Faster\n\n```\nb\n```\nc\n\n✓ done\n")


def test_an_error_opens_no_code_block():
    assert markdown([events.event("error", text="no\n```\nluck")]) == "✗ no\n> ```\n> luck\n"


@given(LINES)
def test_markdown_is_the_same_however_the_text_is_batched(lines):
    text = "\n".join(["start", *lines])
    one_by_one = ([events.token(character)] for character in text)
    assert markdown(*one_by_one, [DONE]) == markdown([events.token(text), DONE])


KINDS = [
    "message",
    "steer",
    "token",
    "tool_call",
    "tool_result",
    "approval",
    "task",
    "verify",
    "todo",
    "notice",
]
FIELDS = st.sampled_from(
    [
        "text",
        "id",
        "name",
        "arguments",
        "command",
        "answer",
        "status",
        "error",
        "kind",
        "title",
        "diff",
        "entries",
        "questions",
        "options",
        "plan",
        "reason",
        "answers",
        "warning",
        "cwd",
        "old",
        "new",
        "content",
    ]
)
VALUES = st.recursive(
    st.none() | st.integers() | st.text("a`\n\x1b\x07[") | st.sampled_from(["edit", "question"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=3),
    max_leaves=4,
)


@given(st.lists(st.tuples(st.sampled_from(KINDS), st.dictionaries(FIELDS, VALUES))))
def test_no_payload_breaks_a_view_or_reaches_a_terminal(history):
    history = [events.event(kind, **payload) for kind, payload in history]
    shown = markdown(history) + "".join(map(render.Transcript().feed, history))
    shown += "".join("".join(each[:-1]) for each in render.pieces(history))
    assert shown == printable(shown)


WORKTREE = {"source": "/shop", "path": "/trees/w"}


@pytest.mark.parametrize(
    ("path", "workdir", "worktree", "told"),
    [
        ("a.py", "/shop", None, "src/a.py"),
        ("/shop/src/a.py", "/elsewhere", None, "/shop/src/a.py"),
        ("/shop/src/a.py", "", None, "/shop/src/a.py"),
        ("/shop/src/a.py", "/trees/w", WORKTREE, "src/a.py"),
        ("/shop/top.py", "/trees/w/src", WORKTREE, "../top.py"),
        ("/trees/w/src/a.py", "/trees/w", WORKTREE, "src/a.py"),
        ("/outside/b.py", "/trees/w", WORKTREE, "/outside/b.py"),
    ],
)
def test_an_attached_path_leads_to_the_agents_own_copy(path, workdir, worktree, told):
    agent = Settings("bash", workdir, [], [], {}, worktree=worktree)
    text = attachments.added("Look", [{"path": path}], Path("/shop/src"), agent)
    assert render.piece(events.message(text))[:3] == ("message", "Look", told)
