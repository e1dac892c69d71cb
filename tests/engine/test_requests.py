"""Questions, plans and reasons, the rules that an answer saves, and edits that are never free."""

import json
import subprocess

import pytest

from tests.support.sage import until

PORT = "Request('ask', kind='question', questions=[{'text': 'Which port?', 'options': ['80']}])"
AS_LEAD = {"SAGE_AGENT_NAME": "lead"}


def requesting(request):
    said = "dict(verdict=answer.verdict, reason=answer.reason, answers=answer.answers)"
    return f"#!\nanswer = await turn.request({request})\nsay({said})"


def running(command):
    return requesting(f"Request('shell', {command!r})")


def waiting(sage, task):
    (request,) = (each for each in sage.finish(task)["requests"] if not each["answer"])
    return request


def answer_of(sage, task):
    return json.loads(sage.finish(task)["output"])


def test_a_question_waits_even_at_full_and_any_overseer_answers_it(sage, stage):
    stage.puppet("lead", "-p", "read-only")
    stage.puppet("w", "-p", "full", "--parent", "lead")
    request = waiting(sage, task := sage.send("w", requesting(PORT)))
    assert (request["command"], request["rule"]) == ("Which port?", None)
    for answers in ([], ["--answer", "1", "--answer", "2"], ["--answer", " "]):
        assert "1 question" in sage.run("approve", request["id"], *answers, code=2).stderr
    sage("approve", request["id"], "--answer", "8080", env=AS_LEAD)
    assert answer_of(sage, task) == {"verdict": "allowed", "reason": "", "answers": ["8080"]}
    assert "answered" in sage.run("approve", request["id"], "--answer", "81", code=1).stderr


def test_a_task_that_ends_on_an_unanswered_question_says_so(sage, stage):
    sage.configure("[limits]\napproval_seconds = 0.2")
    stage.puppet("w")
    done = sage.run("call", "w", requesting(PORT))
    assert json.loads(done.stdout)["verdict"] == "expired"
    assert "unanswered question: Which port?" in done.stderr


def test_a_reason_reaches_the_model_one_way_or_another(sage, stage):
    stage.puppet("w")
    task = sage.send("w", requesting("Request('plan', kind='plan', plan='1. Do it')"))
    request = waiting(sage, task)
    assert request["plan"] == "1. Do it"
    assert "not a question" in sage.run("approve", request["id"], "--answer", "x", code=2).stderr
    sage("approve", request["id"], "--deny", "--reason", "Too vague")
    assert answer_of(sage, task) == {"verdict": "denied", "reason": "Too vague", "answers": []}
    assert not sage.history("w", "steer")

    hear = "\nsay(await anext(turn.steers()))"
    for script, flags in [
        ("#!\nawait turn.ask(Request('shell', 'make'))", ["--deny"]),
        (running("make"), []),
    ]:
        task = sage.send("w", script + hear)
        sage("approve", waiting(sage, task)["id"], *flags, "--reason", "Mind the cache")
        assert sage.finish(task)["output"].endswith("Mind the cache")


def test_what_needs_a_person_passes_no_level_rule_or_agent(sage, stage):
    stage.puppet("lead", "-p", "full")
    stage.puppet("w", "-p", "full", "--allow", "rm", "--parent", "lead")
    task = sage.send("w", requesting("Request('shell', 'rm -r .', needs_person=True)"))
    request = waiting(sage, task)
    assert request["rule"] is None
    assert "a person can" in sage.run("approve", request["id"], env=AS_LEAD, code=1).stderr
    sage("approve", request["id"])
    assert answer_of(sage, task)["verdict"] == "allowed"


def test_a_request_is_withdrawn_by_cancelling_it(sage, stage):
    stage.puppet("w")
    script = """#!
    async with anyio.create_task_group() as group:
        group.start_soon(turn.request, Request("shell", "make"))
        await gate("withdraw")
        group.cancel_scope.cancel()
    await gate("end")
    """
    waiting(sage, sage.send("w", script))
    (sage.cwd / "withdraw").touch()
    until(lambda: sage.agent("w")["state"] == "running")
    assert "make: withdrawn" in sage.run("peek", "w").stdout


def test_always_saves_a_destroying_command_exactly_and_rule_saves_a_prefix(sage, stage):
    stage.puppet("w")
    request = waiting(sage, sage.send("w", running("rm -rf build")))
    sage("approve", request["id"], "--always")
    assert answer_of(sage, sage.send("w", running("rm -rf build")))["verdict"] == "allowed"
    wider = waiting(sage, task := sage.send("w", running("rm -rf build src")))
    assert request["rule"] == "exactly: rm -rf build"
    assert "does not cover" in sage.run("approve", wider["id"], "--rule", "ls", code=2).stderr
    sage("approve", wider["id"], "--rule", "rm -rf")
    sage.finish(task)
    assert answer_of(sage, sage.send("w", running("rm -rf docs")))["verdict"] == "allowed"


RUN_LATER = [
    *("tools/enter.sh", "scripts/new.sh", "filter.py", "programs/claude", "shims/git"),
    *("my-hooks/pre-push", "scripts/linked-hook", "scripts/clean.py", "team.gitconfig"),
    *(".husky/pre-commit", ".envrc", "envrc.shared", ".pre-commit-config.yaml"),
    *(".cursor/mcp.json", ".vscode/mcp.json", ".zed/settings.json"),
    *(".venv/bin/pytest", "env/lib/site-packages/x.pth", "node_modules/.bin/jest"),
]


@pytest.mark.parametrize("workdir", [".", "scripts"])
def test_a_file_that_is_run_later_is_no_free_edit(sage, stage, workdir):
    root = sage.cwd
    for folder in ("tools", "env", "my-hooks", "scripts"):
        (root / folder).mkdir()
    for file in ("tools/enter.sh", "env/pyvenv.cfg"):
        (root / file).touch()
    (root / "my-hooks/pre-commit").symlink_to("../scripts/linked-hook")
    (root / ".envrc").symlink_to("envrc.shared")
    for command in (
        ["init", "-q"],
        ["config", "core.hooksPath", "my-hooks"],
        ["config", "filter.strip.clean", "python3 scripts/clean.py %f"],
        ["config", "include.path", "../team.gitconfig"],
    ):
        subprocess.run(["git", *command], cwd=root, env=sage.env, check=True)
    sage.configure(f"""
        activate = 'source {root}/tools/enter.sh; export PATH="$PWD/shims:$PATH"'
        worktree_setup = "sh scripts/new.sh"
        path = ["{root}/programs"]
        limits.approval_seconds = 0.001
    """)
    stage.puppet("w", "--workdir", root / workdir, "--filter", "python3 filter.py")
    free = ["scripts/other.py", "tools/other.sh", "app.py"]
    paths = [each for each in RUN_LATER + free if workdir in (".", each.split("/")[0])]
    sent = sage.send(
        "w",
        f"""#!
        paths = {paths}
        say([p for p in paths if await turn.ask(Request("e", p, "edit", [f"{root}/{{p}}"]))])""",
    )
    until(lambda: sage.finish(sent)["status"] == "done")
    task = sage.finish(sent)
    assert json.loads(task["output"]) == [each for each in free if each in paths]
    assert all(each["warning"] for each in task["requests"])
