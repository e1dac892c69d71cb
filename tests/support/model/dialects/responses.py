"""OpenAI's Responses API, streamed."""

from tests.support.model.dialects.chat import error
from tests.support.model.script import fresh_id, sse

__all__ = ["PATH", "error", "messages", "respond"]

PATH = r"/responses$"
FROM_THE_MODEL = ("reasoning", "function_call", "custom_tool_call")


def messages(body):
    return [
        ("assistant" if item.get("type") in FROM_THE_MODEL else item.get("role", "tool"), item)
        for item in body["input"]
    ]


def event(kind, **fields):
    return sse({"type": f"response.{kind}", **fields}, f"response.{kind}")


def item_events(item, empty, kind=None, pieces=(), **place):
    yield event("output_item.added", item=item | empty)
    for piece in pieces:
        yield event(f"{kind}.delta", item_id=item["id"], delta=piece, **place)
    yield event("output_item.done", item=item)


def respond(request, reply):
    response = {"id": fresh_id("resp"), "object": "response", "model": request.body["model"]}
    yield event("created", response=response)
    if reply.thinking:
        summary = [{"type": "summary_text", "text": reply.thinking}]
        item = {"type": "reasoning", "id": fresh_id("rs"), "summary": summary}
        yield from item_events(
            item, {"summary": []}, "reasoning_summary_text", [reply.thinking], summary_index=0
        )
    if reply.text:
        content = [{"type": "output_text", "text": reply.text}]
        item = {"type": "message", "id": fresh_id("msg"), "role": "assistant", "content": content}
        yield from item_events(item, {"content": []}, "output_text", reply.pieces, content_index=0)
    reply.pause()
    for call in reply.calls:
        item = {"id": fresh_id("fc"), "call_id": call.id, "name": call.name}
        if call.namespace:
            item["namespace"] = call.namespace
        if isinstance(call.arguments, str):
            item |= {"type": "custom_tool_call", "input": call.arguments}
        else:
            item |= {"type": "function_call", "arguments": call.encoded}
        yield from item_events(item, {})
    usage = {
        "input_tokens": reply.input_tokens,
        "output_tokens": reply.output_tokens,
        "total_tokens": reply.input_tokens + reply.output_tokens,
    }
    yield event("completed", response=response | {"status": "completed", "usage": usage})
