"""What a scripted model is asked and what it answers, whatever the wire format."""

import json
import re
import threading
import uuid
from dataclasses import dataclass, field


def fresh_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


def strings(value):
    """Every string in a JSON value, a line each."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return "\n".join(filter(None, map(strings, value)))
    return value if isinstance(value, str) else ""


def sse(data, event=None):
    return (f"event: {event}\n" if event else "") + f"data: {json.dumps(data)}\n\n"


@dataclass
class Call:
    name: str
    arguments: dict | str
    """A string is sent as it is: a free-form tool's input, or JSON that is broken on purpose."""
    namespace: str | None = None
    id: str = field(default_factory=lambda: fresh_id("call"))

    @property
    def encoded(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


class Reply:
    """One answer. With a `status` other than 200 it is an HTTP error, and `text` its message.

    A `held` reply streams its text, sets `reached`, and goes no further until `release()`.
    A `broken` one stops short after its text, with nothing to say that it has ended.
    """

    def __init__(
        self,
        text="",
        *calls,
        thinking="",
        status=200,
        headers=(),
        usage=(100, 10),
        held=False,
        broken=False,
    ):
        self.text = text
        self.calls = calls
        self.thinking = thinking
        self.status = status
        self.broken = broken
        self.headers = dict(headers)
        self.input_tokens, self.output_tokens = usage
        self.reached = threading.Event()
        self._released = threading.Event()
        if not held:
            self.release()

    @property
    def pieces(self):
        """The text as it is streamed: word by word, the last of fifty taking all the rest."""
        return [piece for piece in re.split(r"(?<= )", self.text, maxsplit=49) if piece]

    def pause(self):
        self.reached.set()
        self._released.wait()

    def release(self):
        self._released.set()


@dataclass
class Request:
    path: str
    headers: dict
    """By their names in lower case."""
    body: dict
    messages: list
    """The conversation, as (role, content) pairs."""

    @property
    def text(self):
        """All that the model was shown, apart from the descriptions of its tools."""
        return strings({key: value for key, value in self.body.items() if key != "tools"})

    @property
    def news(self):
        """What came since the model last spoke: a prompt, tool results, a steer."""
        roles = [role for role, _ in self.messages]
        start = len(roles) - roles[::-1].index("assistant") if "assistant" in roles else 0
        return strings([content for _, content in self.messages[start:]])

    @property
    def tools(self):
        """The names of the tools on offer."""
        return list(_names(self.body.get("tools")))


def _names(value):
    if isinstance(value, dict):
        if isinstance(value.get("name"), str):
            yield value["name"]
            value = value.get("tools")
        else:
            value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from _names(each)
