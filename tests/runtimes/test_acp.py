"""The ACP client against a faulty agent, and what `[acp.NAME]` accepts."""

import json
import sys

import pytest

from sage_core.base.errors import Unavailable
from sage_core.runtime.failures import diagnose
from tests.support import acp_agent, conformance
from tests.support.vendors import acp as opencode

COMMAND = f"command = {json.dumps([sys.executable, acp_agent.__file__])}"


def create(sage, table, *flags, code=0):
    sage.configure(f"[acp.odd]\n{table}\n")
    return sage.run("create", "a", "--runtime", "odd", *flags, code=code)


def test_banners_unknown_messages_and_a_huge_line_do_no_harm(sage):
    create(sage, COMMAND, "--permissions", "full")
    task = sage.ask("a", "untidy")
    assert (task["status"], task["output"]) == ("done", "-32601")
    assert len(sage.history("a", "tool_result")) == 2


def test_done_is_earned(sage):
    create(sage, COMMAND, "--permissions", "full")
    causes = {
        "crash": "exited with 1: out of memory",
        "quit": "ended without a result",
        "refuse": "refused the task",
        "nothing": "no answer",
        "stumble": "no answer after a call that failed",
        "login": "is not logged in (Who are you?)",
    }
    for text, cause in causes.items():
        task = sage.ask("a", text)
        assert task["status"] == "failed"
        assert cause in task["error"]


def test_only_reads_and_sages_own_tools_pass_at_read_only(sage):
    create(sage, f"{COMMAND}\nasks = true", "--permissions", "read-only")
    assert sage.ask("a", "permissions")["status"] == "done"
    answers = [event["payload"]["text"] for event in sage.history("a", "token")]
    assert answers == ["allow_once", "reject_once", "reject_once", "reject_once", "allow_once"]


def test_a_prompt_is_no_command_and_a_forgetful_agent_is_told_the_history(sage):
    create(sage, COMMAND, "--permissions", "full")
    assert sage.ask("a", "/init xyzzy echo")["output"].lstrip()[0] != "/"
    assert "xyzzy" in sage.ask("a", "echo")["output"]


def test_a_model_that_cannot_be_chosen_is_not_ignored(sage):
    create(sage, COMMAND, "--permissions", "full", "--model", "big")
    assert "offers no choice of model" in sage.ask("a", "echo")["error"]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (COMMAND, "asks = true"),
        ("command = []", "needs a command"),
        ('command = ["nowhere"]', "nowhere is not on the PATH"),
        (f"{COMMAND}\nenv = {{ DEBUG = 1 }}", "table of strings"),
    ],
)
def test_a_table_that_cannot_work_is_refused(sage, table, cause):
    assert cause in create(sage, table, code=1).stderr


def test_the_manual_shows_the_table_that_is_tested():
    assert opencode.ENTRY in conformance.PAGE.read_text()


@pytest.mark.parametrize(
    ("said", "status", "kind"),
    [
        ("Resource has been exhausted", 429, "outage"),
        ("litellm.RateLimitError: slow down", 0, "outage"),
        ("You exceeded your current quota", 0, "outage"),
        ("Cannot connect to API", 0, "outage"),
        ("The socket connection was closed (ECONNRESET)", 0, "outage"),
        ("Overloaded", 0, "outage"),
        ("API key not valid. Please pass a valid API key.", 400, "login"),
        ("invalid x-api-key", 0, "login"),
        ("Incorrect API key provided", 0, "login"),
        ("no such model", 404, "other"),
    ],
)
def test_a_failure_is_told_by_its_words_or_status(said, status, kind):
    error = diagnose("agent", said, "log in so", status)
    assert isinstance(error, Unavailable) == (kind == "outage")
    assert str(error).endswith("log in so") == (kind == "login")
