"""What the real aider needs beyond the conformance suite, and the reading of its output."""

import json
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from sage_core.history.output import Output
from sage_runtimes.aider import Reader
from tests.support import vendors
from tests.support.model import Reply


@pytest.fixture
def aider(sage, model):
    return vendors.connect("aider", sage, model)


def test_a_repository_gets_the_edit_and_nothing_else(sage, model, aider):
    def git(*args):
        return subprocess.check_output(["git", *args], cwd=sage.cwd, env=sage.env, text=True)

    (sage.cwd / "shed.py").write_text("colour = 'red'\n")
    git("init", "-q")
    git("add", ".")
    git("-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-qm", "Build a shed")
    settings = git("config", "--list")
    sage("create", "a", *aider.FLAGS, "--workdir", sage.cwd)
    edits = aider.write("shed.py", "colour = 'green'\n"), aider.write("../outside", "no\n")
    model.script(Reply("\n".join(edit.text for edit in edits)))
    task = sage.ask("a", "!touch ran; paint shed.py green")
    (request,) = task["requests"]
    assert request["command"] == f"edit {sage.root / 'outside'}"
    sage.run("approve", request["id"], "--deny")
    assert sage.finish(task["id"])["status"] == "done"
    assert "colour = 'red'" in model.requests[0].text
    assert git("status", "--porcelain", "--ignored") == " M shed.py\n"
    assert git("config", "--list") == settings
    assert not (sage.root / "outside").exists()


def test_a_prompt_past_the_models_limit(sage, model, aider):
    sage("create", "a", *aider.FLAGS)
    assert "20,000 token limit" in sage.ask("a", "word " * 30_000)["error"]
    assert not model.requests


def test_no_key_is_an_error_and_starts_no_login(sage, aider):
    del sage.env["OPENAI_API_KEY"]
    sage("create", "a", "--runtime", "aider")
    assert "aider is not logged in" in sage.ask("a", "Hello?")["error"]


def test_yes_always_is_refused_at_edit(sage, aider):
    Path(sage.env["HOME"], ".aider.conf.yml").write_text("yes-always: true\n")
    assert "yes-always" in sage.run("create", "a", *aider.FLAGS, code=1).stderr


ERROR, QUESTION = "litellm.Error: x", "Create new file? (Y)es/(N)o [Yes]: "
LOOKALIKES = ["", "-" * 12, "Tokens: 1 sent, 2 received.", '{"event": "click"}', ERROR, QUESTION]
LINES = st.lists(st.sampled_from(LOOKALIKES) | st.text("ab -{►T"), max_size=6)


FALSE_STARTS = ["", "litellm.RateLimitError: no\n", "Half a litellm.APIConnectionError: cut\n"]


@given(st.sampled_from(FALSE_STARTS), LINES, st.integers(1, 40))
def test_the_models_words_come_through_however_the_output_is_cut(false_start, lines, size):
    assume(not {ERROR, QUESTION} <= set(lines))  # that is all that marks a question as aider's
    retry = false_start and f"{false_start}Retrying in 0.2 seconds...\n"
    words = "\n".join(["First.", *lines, "Last."])
    spent = {"prompt_tokens": 5, "completion_tokens": 3, "cost": 0}
    output = (
        'Aider v0\n{"event": "message_send_starting"}\n'
        f"{retry}{words}\n\nTokens: 5 sent, 3 received.\n"
        f"{json.dumps({'event': 'message_send', 'properties': spent})}\nGoodbye\n"
    )
    emitted = []
    reader = Reader(SimpleNamespace(emit=emitted.append), Path())
    for start in range(0, len(output), size):
        assert reader.feed(output[start : start + size]) is None
    answer = Output()
    for event in emitted:
        answer.feed(event)
    assert answer.text == words
    assert [event["type"] for event in emitted].count("error") == bool(retry)
    assert emitted[-1]["payload"] == {"input_tokens": 5, "output_tokens": 3, "cost": None}
    assert (reader.answered, reader.trouble) == (True, "")
