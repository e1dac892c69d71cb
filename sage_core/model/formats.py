"""Reduced messages in the forms that others take: strict servers, OpenAI's API, plain text."""

import orjson

from sage_core.events import Json
from sage_core.model.reducer import answered_by
from sage_core.text import preview

UNANSWERED = "[no result: the call was interrupted]"

_SHOWN = 2000  # of a call or a result, in a transcript


def paired(messages: list[Json]) -> list[Json]:
    """Ollama's messages in the order that strict servers insist on.

    What the assistant says and calls at one go is one message. Each call has an id, and its
    result, or a stand-in, comes straight after. A result without a call becomes user text.
    """
    ordered: list[Json] = []
    waiting: list[Json] = []
    results: dict[int, Json] = {}  # by the identity of the call, since ids may be missing
    previous: Json = {}
    for message in messages:
        if message["role"] == "tool":
            if call := answered_by(message, waiting):
                results[id(call)] = message
            else:
                ordered.append({"role": "user", "content": f"[tool result] {message['content']}"})
        elif message["role"] != "assistant":
            ordered.append(message)
        else:
            if previous.get("role") != "assistant":
                ordered.append({"role": "assistant", "content": ""})
            step = ordered[-1]
            step["content"] = "\n\n".join(filter(None, (step["content"], message.get("content"))))
            for call in map(dict, message.get("tool_calls") or ()):
                calls = step.setdefault("tool_calls", [])
                waiting.insert(len(calls), call)  # before older steps' calls, as ids may repeat
                calls.append(call)
        previous = message

    whole: list[Json] = []
    for message in ordered:
        whole.append(message)
        for call in message.get("tool_calls", ()):
            call.setdefault("id", f"call{len(whole):05}")
            name = call["function"]["name"]
            result = results.get(id(call)) or {"role": "tool", "content": UNANSWERED}
            whole.append({**result, "tool_name": name, "tool_call_id": call["id"]})
    return whole


def to_openai(messages: list[Json]) -> list[Json]:
    """Ollama's messages as the chat completions API takes them."""
    converted = []
    for message in paired(messages):
        plain = {key: value for key, value in message.items() if key != "tool_name"}
        if calls := message.get("tool_calls"):
            plain["tool_calls"] = [_openai_call(call) for call in calls]
        converted.append(plain)
    return converted


def transcript(messages: list[Json]) -> str:
    """The messages as text, to brief a program that starts a new conversation."""
    parts = []
    for message in messages:
        role, content = message["role"], message.get("content", "")
        if role == "tool":
            shown = content if len(content) <= _SHOWN else f"{content[:_SHOWN]}…"
            parts.append(f"[result of {message.get('tool_name')}]\n{shown}")
        elif content:
            parts.append(f"[{role}]\n{content}")
        for call in message.get("tool_calls", ()):
            name = call["function"]["name"]
            parts.append(f"[assistant calls {name}]\n{preview(_arguments(call), _SHOWN)}")
    return "\n\n".join(parts)


def _openai_call(call: Json) -> Json:
    function = {"name": call["function"]["name"], "arguments": _arguments(call)}
    return {"id": call["id"], "type": "function", "function": function}


def _arguments(call: Json) -> str:
    arguments = call["function"].get("arguments") or {}
    return arguments if isinstance(arguments, str) else orjson.dumps(arguments).decode()
