"""Answering a request."""

from pathlib import Path
from typing import Annotated

from sage_core.api import references, views
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.base.errors import Call, Option, SageError, UsageError
from sage_core.protocol import rules
from sage_core.protocol.requests import Reply, RequestRecord, Verdict
from sage_core.protocol.results import AgentView
from sage_core.store import drops, lifecycle, requests
from sage_core.store.task import Task
from sage_core.store.transaction import transaction


@verb(targets=["request"], needs=Right.GOVERN)
def approve(
    caller: Caller,
    *,
    request: Annotated[str, "The request's id."],
    allow: Annotated[bool, "Whether to allow it."] = True,
    always: Annotated[bool, "Save the request's rule, for the whole project."] = False,
    reason: Annotated[str, "Why, or what to do instead. The model is told."] = "",
    answer: Annotated[list[str] | None, "The answer to a question; one for each."] = None,
    rule: Annotated[str | None, "Save this rule instead: the command's first words."] = None,
) -> AgentView:
    """Answer an agent's request: for approval, with a question, or with its plan."""
    folder, request = references.request(caller.home, request)
    verdict: Verdict = "allowed" if allow else "denied"
    saves = always or rule is not None
    if saves and (caller.model or not allow):
        raise SageError(
            "only a person can save a rule, and only by allowing",
            code="forbidden",
            hint=["leave out ", Option("always" if always else "rule")],
        )
    said = "".join([reason, *(answer or ())])
    drops.check_size(len(said.encode()), caller.home.config().limits.message_bytes)
    with transaction(folder) as tx:
        lifecycle.recover(tx)
        asked, current = requests.read(folder, request), Task.current(folder)
        if asked is None:
            raise SageError(f"the file of {request} cannot be read", code="damaged")
        reply = _reply(asked, allow, reason.strip(), answer or [])
        if not (current and asked in requests.pending(current)):
            _check_repeats(asked, verdict, reply)
        elif allow and not caller.may_allow(asked):
            raise SageError(
                "you cannot allow what you may not do yourself",
                code="forbidden",
                hint=["a person can, with ", Call("approve", request=request)],
            )
        if saves:
            requests.save_rule(folder, _rule(asked, rule))
        if not caller.model:
            reply["by_person"] = True
        requests.answer(tx, asked, verdict, caller.name, reply)
    return views.agent(folder)


def _reply(asked: RequestRecord, allow: bool, reason: str, answers: list[str]) -> Reply:
    reply = Reply(reason=reason) if reason else Reply()
    if answers and not (allow and asked["kind"] == "question"):
        problem = f"{asked['id']} is not a question" if allow else "a refusal takes no answer"
        raise UsageError(problem, hint=["say it with ", Option("reason")])
    if allow and asked["kind"] == "question":
        count = len(asked.get("questions", ()))
        if len(answers) != count or not all(map(str.strip, answers)):
            raise UsageError(
                f"{asked['id']} asks {count} question{'s' * (count != 1)}",
                hint=["give ", Option("answer"), " once for each, or deny it"],
            )
        reply["answers"] = answers
    return reply


def _check_repeats(asked: RequestRecord, verdict: Verdict, reply: Reply) -> None:
    """The same answer again is no error, since a client may not have heard that it was taken."""
    if asked["answer"] != verdict or asked.get("answers") != reply.get("answers"):
        state = "answered" if asked.get("answers") else asked["answer"] or "expired"
        raise SageError(
            f"{asked['id']} is {state} already",
            code="conflict",
            hint=[Call("status"), " shows what waits"],
        )


def _rule(asked: RequestRecord, given: str | None) -> str:
    offered = requests.rule_of(asked)
    if offered is None:
        raise SageError(
            "only a plain command can become a rule",
            code="invalid_argument",
            hint=["approve this one without ", Option("always" if given is None else "rule")],
        )
    if given is not None and not rules.covers([given], asked["command"], Path(asked["cwd"])):
        raise UsageError(
            f"the rule {given[:80]!r} does not cover this command",
            hint="give its first words, with `;` between those of its parts",
        )
    return given or offered
