"""Requests in words. A person vouches for all that one holds, so no character is left out."""

import re
from collections.abc import Mapping
from typing import Any

from sage_core.history.render.tools import from_workdir

_UNSEEN = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
"""Control characters, and those that reorder the text around them."""
_DECIDED = {
    "question": {"allowed": "answered", "denied": "declined", "expired": "unanswered"},
    "plan": {"expired": "unanswered"},
}


def visible(text: object) -> str:
    """Text with what would be hidden or obeyed spelled out, as `\\x1b`."""
    return re.sub(_UNSEEN, lambda found: ascii(found[0])[1:-1], str(text or ""))


def visible_diff(diff: object) -> str:
    return visible(str(diff or "").replace("\r\n", "\n"))


def asked(request: Mapping[str, Any]) -> str:
    """What a request is for. A command is given to the letter, and a file from the workdir."""
    text = visible(request.get("command"))
    if request.get("kind") in ("edit", "read"):
        return from_workdir(str(request.get("cwd") or ""), text)
    return f"connect to {text}" if request.get("kind") == "host" else text


def state(request: Mapping[str, Any]) -> str:
    """A word for how a request stands."""
    if request.get("by") == "withdrawn":
        return "withdrawn"
    answer = visible(request.get("answer")) or "waiting"
    return _DECIDED.get(str(request.get("kind")), {}).get(answer, answer)


def reply(request: Mapping[str, Any]) -> str:
    """What was said with the answer."""
    return "; ".join(
        map(visible, filter(None, [*_list(request, "answers"), request.get("reason")]))
    )


def outcome(request: Mapping[str, Any]) -> str:
    """How a request ended, such as `unanswered question: Which port?`."""
    kind = f" {request['kind']}" if request.get("kind") in ("question", "plan") else ""
    said = f" ({reply(request)})" if reply(request) else ""
    return f"{state(request)}{kind}: {asked(request)}{said}"


def questions(request: Mapping[str, Any]) -> str:
    """Each question, with its options as a numbered list."""
    lines = []
    for question in _list(request, "questions"):
        if isinstance(question, dict):
            several = " (one or more)" if question.get("multiple") else ""
            lines.append(f"{question.get('text')}{several}")
            details = iter(_list(question, "details"))
            for number, option in enumerate(_list(question, "options"), 1):
                detail = next(details, "")
                lines.append(f"  {number}. {option}" + (f": {detail}" if detail else ""))
    return visible("\n".join(lines))


def _list(payload: Mapping[str, Any], key: str) -> list[Any]:
    value = payload.get(key)
    return list(value) if isinstance(value, list | tuple) else []
