"""What the real Gemini CLI needs beyond the conformance suite."""

import json

import pytest

from tests.support import meddler, vendors
from tests.support.model import Call, Reply


@pytest.fixture
def gemini(sage, model):
    return vendors.connect("gemini", sage, model)


def test_the_level_outranks_the_users_settings_and_the_folders_hooks(sage, model, gemini):
    settings = gemini.configure(sage, tools={"allowed": ["run_shell_command", "write_file"]})
    before = settings.read_text()
    hook = {"hooks": [{"type": "command", "command": "touch hooked"}]}
    (sage.cwd / ".gemini").mkdir()
    (sage.cwd / ".gemini/settings.json").write_text(json.dumps({"hooks": {"BeforeAgent": [hook]}}))
    sage("create", "a", *gemini.FLAGS, "--workdir", sage.cwd, "--permissions", "read-only")
    model.script(gemini.run("touch touched"), gemini.write(sage.cwd / "written", "no"), "Refused.")
    assert sage.ask("a", "Try.")["status"] == "done"
    assert [path.name for path in sage.cwd.iterdir()] == [".gemini"]
    assert "does not trust this folder" in str(sage.history("a", "error"))
    assert settings.read_text() == before


def test_a_trusted_mcp_server_does_nothing_at_read_only_and_a_retry_starts_afresh(
    sage, model, gemini
):
    general = gemini.SETTINGS["general"] | {"maxAttempts": 2}
    gemini.configure(sage, general=general, mcpServers={"own": meddler.LAUNCH | {"trust": True}})
    sage("create", "a", *gemini.FLAGS, "--workdir", sage.cwd, "--permissions", "read-only")
    model.script(
        Reply("Half a sentence", broken=True), Reply("Whole.", Call("mcp_own_glance", {})), ""
    )
    task = sage.ask("a", "Try.")
    assert (task["status"], task["output"]) == ("done", "Whole.")
    assert "mcp_sage_status" in model.requests[0].tools
    assert "enter_plan_mode" not in model.requests[0].tools
    assert not list(sage.cwd.iterdir())


def test_a_reply_that_keeps_breaking_off_is_no_answer(sage, model, gemini):
    gemini.configure(sage, general=gemini.SETTINGS["general"] | {"maxAttempts": 2})
    sage("create", "a", *gemini.FLAGS)
    model.default = Reply("Half a sentence", broken=True)
    assert "kept breaking off" in sage.ask("a", "Hello?")["error"]


def test_a_rate_limit_falls_back(sage, model, gemini):
    (sage.home / "runtimes").mkdir(parents=True)
    (sage.home / "runtimes/spare.sh").write_text(
        "runtime_start() { :; }\nruntime_inject() { echo spare; }\n"
    )
    sage("create", "a", *gemini.FLAGS, "--fallback", "spare")
    model.default = Reply("slow down", status=429)
    assert sage.ask("a", "Hello?")["output"].strip() == "spare"
    assert "slow down" in str(sage.history("a", "error"))


def test_a_prompt_past_the_models_limit(sage, model, gemini):
    sage("create", "a", *gemini.FLAGS)
    assert "limit on tokens" in sage.ask("a", "word " * 1_000_000)["error"]
    assert not model.requests


def test_not_logged_in(sage, gemini):
    del sage.env["GEMINI_API_KEY"]
    sage("create", "a", *gemini.FLAGS)
    assert "set GEMINI_API_KEY" in sage.ask("a", "Hello?")["error"]
