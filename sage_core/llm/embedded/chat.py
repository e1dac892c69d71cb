"""A conversation with tools, in a form that a small model can follow, and its grammar."""

import json
from collections.abc import Callable, Iterator

from sage_core.base.json import Json

OPEN, CLOSE = "<|im_start|>", "<|im_end|>"
CALL, END_CALL = "<tool_call>", "</tool_call>"

THINK, NO_THOUGHT = "<think>", "<think>\n\n</think>\n\n"

_WORDS = r"WORDS: /[^<\s](.|\n)*/"
_RULES = """You have these tools:
{tools}

To use a tool, reply with only {call}{{"name": ..., "arguments": {{...}}}}{end}. \
Its result comes back to you. Read a file with print_file before you edit it or answer about it. \
When nothing is left to do, or no tool is needed, reply in plain words."""


def _called(name: str, **arguments: str) -> Json:
    return {
        "role": "assistant",
        "tool_calls": [{"function": {"name": name, "arguments": arguments}}],
    }


# Small models follow an example far better than a rule.
_EXAMPLE: list[Json] = [
    {"role": "user", "content": "What is in this folder?"},
    _called("list_directory", path="."),
    {"role": "tool", "content": "Contents of .:\napp.ini"},
    {"role": "assistant", "content": "There is one file, app.ini."},
    {"role": "user", "content": "Set the port in app.ini to 81"},
    _called("print_file", path="app.ini"),
    {"role": "tool", "content": "Contents of app.ini:\n[web]\nport = 80"},
    _called("edit_file", path="app.ini", old="port = 80", new="port = 81"),
    {"role": "tool", "content": "Edited app.ini."},
    {"role": "assistant", "content": "The port is now 81."},
    {"role": "user", "content": "Make a script count.py that prints 1 to 3"},
    _called("write_file", path="count.py", content="for n in 1, 2, 3:\n    print(n)\n"),
    {"role": "tool", "content": "Wrote count.py."},
    {"role": "assistant", "content": "I created count.py."},
]


def turns(messages: list[Json], tools: list[Json]) -> Iterator[tuple[str, str]]:
    """Each speaker and what they say. Tools speak as the user, for want of a role of their own."""
    system = [each["content"] for each in messages if each["role"] == "system"]
    others = [each for each in messages if each["role"] != "system"]
    if tools:
        listed = "\n".join(_signature(tool["function"]) for tool in tools)
        system.append(_RULES.format(tools=listed, call=CALL, end=END_CALL))
        others = [*_EXAMPLE, *others]
    yield "system", "\n\n".join(system) or "You are a helpful assistant."
    for message in others:
        text = message.get("content") or ""
        if message["role"] == "tool":
            yield "user", f"<tool_response>\n{text}\n</tool_response>"
        else:
            yield message["role"], text + "".join(map(_written, message.get("tool_calls") or ()))


def grammar(messages: list[Json], tools: list[Json], is_token: Callable[[str], bool]) -> str:
    """In Lark: plain words, or one call of a tool that exists with the arguments it takes."""
    if not tools:
        return r"start: /(.|\n)*/"
    if _is_circling(messages):
        return f"start: WORDS\n{_WORDS}"
    has_read = any(each.get("tool_name") == "print_file" for each in messages)
    spacing = {"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": False}
    calls = [
        _closed(
            {
                "properties": {
                    "name": {"const": tool["function"]["name"]},
                    "arguments": _closed(tool["function"]["parameters"]),
                },
                "required": ["name", "arguments"],
            }
        )
        for tool in tools
        if has_read or tool["function"]["name"] != "edit_file"  # or it makes up the old text
    ]
    schema = json.dumps({"anyOf": calls, "x-guidance": spacing})
    # Qwen has a token for each tag, which a grammar names without quotes, and a line for the call.
    call = (
        rf'{CALL} "\n"? call "\n"? {END_CALL}' if is_token(CALL) else f'"{CALL}" call "{END_CALL}"'
    )
    return f"start: WORDS | {call}\n{_WORDS}\ncall: %json {schema}"


def _is_circling(messages: list[Json]) -> bool:
    """Whether the last two steps were the same call with the same result."""
    steps = [
        (each.get("content"), *map(_written, each.get("tool_calls") or ()))
        for each in messages[-4:]
    ]
    return len(steps) == 4 and messages[-1]["role"] == "tool" and steps[:2] == steps[2:]


def _closed(schema: Json) -> Json:
    return {**schema, "type": "object", "additionalProperties": False}


def _signature(function: Json) -> str:
    names = ", ".join(function["parameters"]["properties"])
    return f"- {function['name']}({names}): {function['description']}"


def _written(call: Json) -> str:
    function = {key: call["function"].get(key) for key in ("name", "arguments")}
    return CALL + json.dumps(function, ensure_ascii=False) + END_CALL
