"""A model behind Ollama's own API, the only one that lets a client set the context length."""

import re
from collections.abc import AsyncIterator

import httpx2

from sage_core.base.json import Json
from sage_core.history.messages import paired
from sage_core.llm.providers.base import Emit, call
from sage_core.llm.providers.http import Server
from sage_core.protocol import events

PORT = 11434


class Ollama(Server):
    RUNTIME = "ollama"
    CONTEXT_TOKENS = 16384
    CHAT = "/api/chat"
    REMEDY = "start it with `ollama serve`, or set OLLAMA_HOST"

    def address(self, given: str) -> str:
        """OLLAMA_HOST as Ollama reads it: any part may be missing."""
        text = (given or self.env.get("OLLAMA_HOST", "")).strip().strip("\"'")
        scheme, _, rest = text.rpartition("://")
        place, slash, path = rest.partition("/")
        if place.count(":") > 1 and not re.search(r"[\[@]", place):
            place = f"[{place}]"
        place = re.sub(r"^(0\.0\.0\.0)?(?=:|$)", "127.0.0.1", place).replace("[::]", "[::1]")
        if not scheme and not re.search(r":\d+$", place):
            place += f":{PORT}"
        return f"{scheme or 'http'}://{place}{slash}{path}"

    async def models(self) -> list[str]:
        return [model["name"] for model in (await self.get("/api/tags"))["models"]]

    def request(self, messages: list[Json], tools: list[Json]) -> Json:
        return {
            "model": self.name,
            "messages": paired(messages),
            "stream": True,
            "tools": tools,
            "options": {"num_ctx": self.context_tokens},
            # Left to itself, Ollama drops what does not fit and answers as if all were well.
            "truncate": False,
            "shift": False,
            **({"think": self.effort != "none" and self.effort} if self.effort else {}),
        }

    async def read(self, response: httpx2.Response, emit: Emit) -> str | None:
        calls, ending = [], None
        async for line in _lines(response):
            chunk = self.parse(line)
            message = chunk.get("message") or {}
            if message.get("thinking"):
                emit(events.thinking(message["thinking"]))
            if message.get("content"):
                emit(events.token(message["content"]))
            for each in message.get("tool_calls") or ():
                function = each["function"]
                calls.append(call(each.get("id"), function["name"], function.get("arguments")))
            if chunk.get("done"):
                ending = chunk.get("done_reason") or "stop"
                for event in calls:
                    emit(event)
                emit(events.usage(chunk.get("prompt_eval_count", 0), chunk.get("eval_count", 0)))
        return ending

    def advice(self, status: int, complaint: str) -> str:
        if status == 404 and "model" in complaint:
            return f"get it with `ollama pull {self.name}`"
        return "choose a model that does" if "does not support tools" in complaint else ""


async def _lines(response: httpx2.Response) -> AsyncIterator[bytes]:
    """Unlike httpx's lines, these do not end at a Unicode separator inside a JSON string."""
    partial = b""
    async for chunk in response.aiter_bytes():
        *whole, partial = (partial + chunk).split(b"\n")
        for line in filter(bytes.strip, whole):
            yield line
    if partial.rstrip().endswith(b"}"):
        yield partial
