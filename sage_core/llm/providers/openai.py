"""A model behind OpenAI's chat completions API, which most model servers also speak."""

from collections.abc import Mapping
from dataclasses import dataclass

import httpx2

from sage_core.base.errors import SageError
from sage_core.base.json import Json
from sage_core.history.messages import to_openai
from sage_core.llm.providers.base import Emit, call
from sage_core.llm.providers.http import Server
from sage_core.protocol import events


@dataclass
class _Draft:
    """A tool call, as far as its fragments have come."""

    id: str | None
    index: int | None
    name: str = ""
    arguments: str = ""


class OpenAI(Server):
    RUNTIME = "openai"
    CONTEXT_TOKENS = 65536
    COST = None
    CHAT = "/chat/completions"
    REMEDY = "start the server, or set OPENAI_BASE_URL"

    def __init__(self, name: str | None, options: Json, env: Mapping[str, str]) -> None:
        super().__init__(name, options, env)
        self.key = env.get("OPENAI_API_KEY", "").strip()
        if not (self.key.isascii() and self.key.isprintable()):
            raise SageError("OPENAI_API_KEY holds a character that no key has; set it again")

    def address(self, given: str) -> str:
        url = given or self.env.get("OPENAI_BASE_URL")
        if not url and not self.env.get("OPENAI_API_KEY"):
            raise SageError("set OPENAI_API_KEY for OpenAI, or OPENAI_BASE_URL for another server")
        return url or "https://api.openai.com/v1"

    async def models(self) -> list[str]:
        return [model["id"] for model in (await self.get("/models"))["data"]]

    def request(self, messages: list[Json], tools: list[Json]) -> Json:
        return {
            "model": self.name,
            "messages": to_openai(messages),
            "stream": True,
            "stream_options": {"include_usage": True},
            **({"tools": tools} if tools else {}),
            **({"reasoning_effort": self.effort} if self.effort else {}),
        }

    async def read(self, response: httpx2.Response, emit: Emit) -> str | None:
        if "text/event-stream" not in response.headers.get("content-type", ""):
            self.parse(await response.aread())
            raise ValueError("not a stream")
        drafts: list[_Draft] = []
        usage, ending = None, None
        async for sent in httpx2.EventSource(response, max_event_size=None):
            if sent.data == "[DONE]":
                ending = ending or "stop"
            elif sent.data:
                chunk = self.parse(sent.data)
                usage = chunk.get("usage") or usage
                for choice in chunk.get("choices") or ():
                    ending = choice.get("finish_reason") or ending
                    _take(choice.get("delta") or {}, drafts, emit)
        if ending not in (None, "length", "content_filter"):
            for draft in drafts:
                emit(call(draft.id, draft.name, draft.arguments))
        if usage:
            spent = (usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0)
            emit(events.usage(*spent, usage.get("cost")))
        return ending

    def advice(self, status: int, complaint: str) -> str:
        if status == 404:
            return "check the model's name, and the address, which usually ends in /v1"
        return "check OPENAI_API_KEY" if status == 401 else ""


def _take(delta: Json, drafts: list[_Draft], emit: Emit) -> None:
    if thought := delta.get("reasoning_content") or delta.get("reasoning"):
        emit(events.thinking(thought))
    if text := delta.get("content") or delta.get("refusal"):
        emit(events.token(text))
    for fragment in delta.get("tool_calls") or ():
        _gather(drafts, fragment)


def _gather(drafts: list[_Draft], fragment: Json) -> None:
    """Add a fragment to its call. Some servers give all calls one index, so an id decides first."""
    call_id, index = fragment.get("id"), fragment.get("index")
    for draft in reversed(drafts):
        if draft.id == call_id if call_id else index in (None, draft.index):
            break
    else:
        drafts.append(draft := _Draft(call_id, index))
    function = fragment.get("function") or {}
    draft.name = draft.name or function.get("name") or ""
    draft.arguments += function.get("arguments") or ""
