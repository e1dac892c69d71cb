"""A `verify` command from a client that may not run commands is a request like any other."""

import anyio
import mcp_types as types
import pytest

from tests.support import puppet
from tests.support.sage import until

ERAS = pytest.mark.parametrize("mode", ["legacy", "auto"])


def checked(mcp):
    return mcp("spawn", runtime="bash", text="work", verify="touch ran")["task"]


@ERAS
def test_the_person_answers_in_a_form(sage, connect, mode):
    shown = []
    answers = [
        types.ElicitResult(action="decline"),
        types.ElicitResult(action="accept", content={"answer": "deny"}),
        types.ElicitResult(action="accept", content={"answer": "allow"}),
        types.ElicitResult(action="accept", content={"answer": "always"}),
    ]

    async def person(_, form):
        shown.append(form.message)
        return answers.pop(0)

    mcp = connect(mode=mode, elicitation_callback=person)
    for _ in range(2):
        task = mcp.finish(checked(mcp))
        assert (task["status"], task["requests"][0]["answer"]) == ("failed", "denied")
    assert not (sage.cwd / "ran").exists()
    assert [mcp.finish(checked(mcp))["status"] for _ in range(3)] == ["done"] * 3
    assert (sage.cwd / "ran").exists()
    assert [message.endswith("touch ran") for message in shown] == [True] * 4


def test_without_forms_the_model_is_told_whom_to_ask(sage, mcp):
    task = checked(mcp)
    reply = mcp("wait", tasks=[task])
    request = reply["tasks"][0]["requests"][0]["id"]
    assert f"ask the user to run `sage approve {request}`" in reply["hint"]
    assert "a person can, with" in mcp.refusal("approve", request=request)
    assert mcp("status")["agents"][0]["state"] == "waiting"
    sage("approve", request)
    assert mcp.finish(task)["status"] == "done"


def test_a_client_with_the_right_answers_without_the_person(sage, connect, mcp):
    async def person(*_):
        return types.ElicitResult(action="decline")

    task, trusted = checked(mcp), connect("--max-permissions", "full", elicitation_callback=person)
    reply = trusted("wait", tasks=[task])
    assert "with `approve`. Then" in reply["hint"]
    trusted("approve", request=reply["tasks"][0]["requests"][0]["id"])
    assert trusted.finish(task)["status"] == "done"


def test_a_form_that_is_left_open_holds_up_no_wait_and_still_counts(sage, connect):
    shown, click = [], sage.root / "click"

    async def person(_, form):
        shown.append(form)
        await anyio.to_thread.run_sync(until, click.exists)
        return types.ElicitResult(action="accept", content={"answer": "allow"})

    mcp = connect(mode="legacy", elicitation_callback=person)
    task = checked(mcp)
    until(lambda: mcp("wait", tasks=[task], timeout=0.2)["timed_out"] and shown)
    click.touch()
    assert (mcp.finish(task)["status"], len(shown)) == ("done", 1)


ASKS = """#!
await turn.request(Request("Edit", "a.py", "edit", ["a.py"], unified_diff("a.py", "1\\n", "2\\n")))
answer = await turn.request(Request("Ask", kind="question", questions=QUESTIONS))
turn.emit(events.usage(7, 3))
if answer.answers != ["8080"]:
    raise SageError(answer.refusal)
(turn.agent.workdir / "a.py").write_text("2\\n")
""".replace("QUESTIONS", repr([{"text": "Which port?", "options": ["80", "8080"]}]))


def test_an_orchestrator_reads_a_diff_and_a_question_answers_them_and_retries(sage, connect):
    puppet.install(sage)
    mcp = connect("--max-permissions", "full")
    task = mcp("spawn", name="w", runtime="puppet", permissions="ask", text=ASKS, verify="true")

    def next_request():
        return mcp("wait", tasks=[task["task"]])["tasks"][0]["requests"][0]

    for reply in ({"allow": False, "reason": "ask later"}, {"answer": ["8080"]}):
        edit = next_request()
        assert (edit["kind"], edit["diff"][-6:]) == ("edit", "-1\n+2\n")
        mcp("approve", request=edit["id"])
        question = next_request()
        assert question["questions"] == "Which port?\n  1. 80\n  2. 8080"
        mcp("approve", request=question["id"], **reply)
        ended = mcp.finish(task["task"])
        if "reason" in reply:
            assert "ask later" in ended["error"]
            (line,) = mcp("report")["items"]
            assert line["do"] == {"tool": "peek", "arguments": {"agent": "w"}}
            assert mcp("retry", task=task["task"])["id"] == task["task"]
    assert (ended["status"], ended["changed"], ended["verified"]) == ("done", ["a.py"], True)
    spent = mcp("usage")
    assert (spent["total"]["input_tokens"], spent["agents"][0]["name"]) == (14, "w")
